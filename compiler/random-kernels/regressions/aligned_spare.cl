//! {"settings":["verify,specialize","verify,general","verify,specialize,lanes=4","verify,general,isa=avx2"],"global":[40],"local":[8],"offset":[0],"arguments":[{"buffer":["long",1024]},{"buffer":["int",1024]}]}
// An inactive lane stores to the spare slot, which is less aligned than the vector.
kernel void k(global long16 *out, global const int *in) {
  int i = get_global_id(0);
  if (in[i] > 10) out[i * 7 % 41] = 1;
  if (in[i] < 20) ((global long8 *)out)[84 + i * 7 % 41] = 2;
}
