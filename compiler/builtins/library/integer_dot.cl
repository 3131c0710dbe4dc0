// cl_khr_integer_dot_product. A packed operand has its first element in the lowest byte.

#define DOT(result, signs, a_type, b_type) \
    BUILTIN result dot(a_type a, b_type b) { \
        int4 products = CAST(int4, a) * CAST(int4, b); \
        return products.x + products.y + products.z + products.w; \
    } \
    BUILTIN result dot_acc_sat(a_type a, b_type b, result sum) { \
        return __builtin_elementwise_add_sat(dot(a, b), sum); \
    } \
    BUILTIN result dot_4x8packed_##signs##_##result(uint a, uint b) { return dot(AS(a_type, a), AS(b_type, b)); } \
    BUILTIN result dot_acc_sat_4x8packed_##signs##_##result(uint a, uint b, result sum) { \
        return dot_acc_sat(AS(a_type, a), AS(b_type, b), sum); \
    }

DOT(uint, uu, uchar4, uchar4)
DOT(int, ss, char4, char4)
DOT(int, us, uchar4, char4)
DOT(int, su, char4, uchar4)
