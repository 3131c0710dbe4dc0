kernel void say(float x) { printf("%d\n", convert_int_rte(x)); }
