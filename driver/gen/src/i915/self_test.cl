// Each work-item gets the square of a neighbour's id, through local memory.
kernel void self_test(global uint *squares, global uint *total) {
    local uint shared[64];
    uint id = get_global_id(0), place = get_local_id(0);
    shared[place] = id * id;
    barrier(CLK_LOCAL_MEM_FENCE);
    squares[id] = shared[63 - place];
    atomic_add(total, id);
}
