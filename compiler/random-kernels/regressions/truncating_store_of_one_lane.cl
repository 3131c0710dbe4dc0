//! {"device":"cpu","settings":["specialize,lanes=2","specialize,lanes=4","specialize,lanes=8","specialize,lanes=16"],"options":"","global":[1],"local":[1],"offset":[0],"arguments":[{"buffer":["long",1024]},{"buffer":["int",1024]},{"buffer":["char",4096]},{"buffer":["char",4096]},{"buffer":["short",2048]},{"buffer":["int",1024]}]}
// A store that truncates, under a mask of one lane, must not touch the bytes beyond it.
kernel void k(global const long *l, global const int *i, global char *a, global char *b, global short *c, global int *d) {
  int id = get_global_id(0);
  a[id + 4095] = i[id];
  b[id + 7] = l[id];
  c[id + 7] = i[id + 1];
  d[id + 7] = l[id + 1];
}
