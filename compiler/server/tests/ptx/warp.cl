__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void warp(global int *p) {
    int x = sub_group_reduce_max(p[get_sub_group_local_id()]);
    if (x > p[1]) p[0] = sub_group_shuffle(x, 3);
}
