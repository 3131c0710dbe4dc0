//! {"settings":["verify,general","verify,specialize"],"global":[40],"offset":[0],"arguments":[{"buffer":["uint",1024]},{"buffer":["uint",1024]}]}
// LLVM splits this index into terms whose products with the element's size overflow.
kernel void k(global uint *out, global const uint *in) {
  size_t far = (get_global_id(0) - 100) / 2;
  out[get_global_id(0)] = in[(far / 32 * 32 + far % 32) - 0x7fffffffffffffceul];
}
