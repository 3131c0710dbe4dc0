//! {"settings":["general","specialize"],"options":"","global":[64],"local":[32],"offset":[0],"arguments":[{"buffer":["uint",1024]},{"buffer":["uint",1024]}]}
// LLVM 22 gives a masked vpternlog with a constant operand the wrong truth table.
kernel void k(global uint *result, global const uint *in) {
  uint i = get_global_id(0), v = in[i], x = in[i + 64];
  if (in[i + 128] & 1) v = (v & 9u) | (in[x % 512] & ~9u);
  result[i] = v;
}
