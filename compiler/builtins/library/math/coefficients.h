// Written by coefficients.py, which says what each table is. Low powers come first.

#pragma once

static constant float LN2_float[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
static constant float LOG10_2_float[] = {0x1.3442p-2f, -0x1.95ec1p-19f};
static constant float LOG10_E_float[] = {0x1.bcb7b2p-2f, -0x1.5b235ep-27f};
static constant float PI_float[] = {0x1.921fb6p+1f, -0x1.777a5cp-24f, -0x1.ee59dap-49f};
static constant float DIGITS_OF_ONE_OVER_PI_float[] = {0x1.45f304p+22f, 0x1.6e4e44p+23f, 0x1.529fcp+19f, 0x1.3abe8p+20f,
    0x1.f534dcp+23f, 0x1.c0db62p+23f, 0x1.2b3278p+22f, 0x1.0e41p+21f, 0x1.fe5162p+23f, 0x1.abdebap+23f};

// Within 1.54 ulp.
static constant float EXP_float[] = {0x1.fffff6p-1f, 0x1.fffdc6p-2f, 0x1.555a7ap-3f, 0x1.573a2ap-5f, 0x1.0fa34p-7f};
// Within 0.05 ulp.
static constant float PRECISE_EXP_float[] = {0x1p+0f, 0x1.fffffcp-2f, 0x1.555492p-3f, 0x1.5558acp-5f, 0x1.12397ap-7f,
    0x1.6a50f2p-10f};
// Within 1.56 ulp.
static constant float EXP2_float[] = {0x1.62e42ap-1f, 0x1.ebf9c2p-3f, 0x1.c6b6dcp-5f, 0x1.3ce8bep-7f, 0x1.5bd884p-10f};
// Within 0.04 ulp.
static constant float EXP10_float[] = {0x1.26bb1cp+1f, 0x1.53524ap+1f, 0x1.046f9cp+1f, 0x1.2bd9fcp+0f, 0x1.156a36p-1f,
    0x1.a640eep-3f};
// Within 0.23 ulp.
static constant float EXPM1_float[] = {0x1.fffffep-2f, 0x1.5554b4p-3f, 0x1.5556f6p-5f, 0x1.122538p-7f, 0x1.6b980ap-10f};
// Within 0.00 ulp.
static constant float SINH_float[] = {0x1.555556p-3f, 0x1.110fbep-7f, 0x1.a2e312p-13f};
// Within 0.00 ulp.
static constant float COSH_float[] = {0x1p-1f, 0x1.5554e6p-5f, 0x1.6d4f3cp-10f};
// Within 0.01 ulp.
static constant float LOG_OF_RATIO_float[] = {0x1.55557ap-4f, 0x1.995ed8p-7f, 0x1.31e03cp-9f};
// Within 0.51 ulp.
static constant float LOG1P_float[] = {-0x1.fffffap-2f, 0x1.5556fp-2f, -0x1.0004a8p-2f, 0x1.98d3ap-3f, -0x1.535c2cp-3f,
    0x1.317caap-3f, -0x1.250598p-3f, 0x1.65f0b6p-4f};
// Within 47.35 ulp.
static constant float NATIVE_EXP2_float[] = {0x1.62e12cp-1f, 0x1.ec0378p-3f, 0x1.c9fc98p-5f, 0x1.3a02e2p-7f};
// Within 3.47 ulp.
static constant float SRGB_float[] = {0x1.232f46p+2f, 0x1.09ffd6p+3f, 0x1.e4184ep+2f, 0x1.aeeebp+1f, 0x1.1798dap-1f,
    -0x1.2eaaf6p-7f, 0x1.2fc072p-7f};
// Within 0.08 ulp.
static constant float SIN_float[] = {-0x1.555542p-3f, 0x1.1106p-7f, -0x1.98da8ep-13f};
// Within 0.00 ulp.
static constant float COS_float[] = {-0x1p-1f, 0x1.555548p-5f, -0x1.6c0af4p-10f, 0x1.999112p-16f};
// Within 0.13 ulp.
static constant float X_COT_float[] = {-0x1.55553ep-2f, -0x1.6c2bacp-6f, -0x1.127d1ep-9f, -0x1.06485ep-12f};
// Within 0.28 ulp.
static constant float ATAN_float[] = {-0x1.5554dcp-2f, 0x1.9978ecp-3f, -0x1.230a96p-3f, 0x1.b4dee4p-4f, -0x1.3551bcp-4f,
    0x1.61f21ap-5f, -0x1.0c1de4p-6f, 0x1.7eb6b6p-9f};
// Within 0.08 ulp.
static constant float ASIN_float[] = {0x1.5555c8p-3f, 0x1.3301fcp-4f, 0x1.747d04p-5f, 0x1.8c2db2p-6f, 0x1.596d22p-5f};
// Within 0.87 ulp.
static constant float ERF_EXPONENT_float[] = {-0x1.20dd76p+0f, -0x1.45f26cp-1f, -0x1.a5302p-4f, 0x1.3d7fbcp-6f,
    -0x1.3ff4a4p-12f, -0x1.31e01ep-10f, 0x1.6b7bdcp-12f, -0x1.29a7c4p-15f};
// Within 1.99 ulp.
static constant float SCALED_ERFC_float[] = {0x1.12f22p+0f, -0x1.c44c4ap-1f, 0x1.2e3154p-1f, -0x1.3de972p-2f,
    0x1.e9f718p-4f, -0x1.b8313cp-6f, -0x1.a28028p-10f, 0x1.8ada2cp-9f, 0x1.429c08p-15f};
// Within 1.34 ulp.
static constant float NEAR_GAMMA_float[] = {-0x1.b0ee6p-2f, 0x1.847c62p-3f, 0x1.6f259ap-10f, -0x1.a92b66p-6f,
    0x1.10376ep-7f, -0x1.3325b4p-12f, -0x1.10cb82p-11f, 0x1.62bcc4p-13f, -0x1.7528fp-17f, -0x1.1d8c7p-17f};
// Within 0.08 ulp.
static constant float STIRLING_float[] = {0x1.40d932p+1f, 0x1.abcb98p-3f, 0x1.1e75dp-7f, -0x1.d08c02p-8f,
    0x1.b7b90cp-11f};

static constant double LN2_double[] = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
static constant double LOG10_2_double[] = {0x1.34413509f78p-2, 0x1.fef311f12b358p-46};
static constant double LOG10_E_double[] = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
static constant double PI_double[] = {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109};
static constant double DIGITS_OF_ONE_OVER_PI_double[] = {0x1.45f306dc9c882p+51, 0x1.4a7f09d5f47d4p+51,
    0x1.a6ee06db14accp+51, 0x1.3c439041fe516p+51, 0x1.d5ef5de2b0db8p+49, 0x1.2371d2126e97p+50, 0x1.924bba82746p+44,
    0x1.21cfe1deb1cbp+51, 0x1.29a73ee88235fp+52, 0x1.4baed1213a67p+51, 0x1.c09ad17df904ep+52, 0x1.91d639835339ep+51,
    0x1.49c845f8bbdf9p+52, 0x1.41d8ffc4bffecp+50, 0x1.816603fbcbc46p+52, 0x1.6b414da3eda6cp+50, 0x1.fb3c9f2c26ddp+50,
    0x1.e8c7ecd3cbfd4p+52, 0x1.6ba93dd63f5f2p+51, 0x1.f17b3d0739f78p+51, 0x1.4a525d4d7f6bep+51, 0x1.623f1aba10acp+52,
    0x1.98237e3db5d5ep+51, 0x1.867de104d7a1bp+52};

// Within 0.03 ulp.
static constant double EXP_double[] = {0x1p+0, 0x1.000000000000ap-1, 0x1.555555555550cp-3, 0x1.55555555507a4p-5,
    0x1.1111111124846p-7, 0x1.6c16c1843870ep-10, 0x1.a01a013784e3bp-13, 0x1.a0199a0c57aa4p-16, 0x1.71df0e24055b6p-19,
    0x1.28ad618d8c2c2p-22, 0x1.ad9d4028ac1c5p-26};
// Within 0.03 ulp.
static constant double PRECISE_EXP_double[] = {0x1p+0, 0x1.000000000000ap-1, 0x1.555555555550cp-3, 0x1.55555555507a4p-5,
    0x1.1111111124846p-7, 0x1.6c16c1843870ep-10, 0x1.a01a013784e3bp-13, 0x1.a0199a0c57aa4p-16, 0x1.71df0e24055b6p-19,
    0x1.28ad618d8c2c2p-22, 0x1.ad9d4028ac1c5p-26};
// Within 0.04 ulp.
static constant double EXP2_double[] = {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c59cp-3, 0x1.c6b08d704a0d4p-5,
    0x1.3b2ab6fba11e8p-7, 0x1.5d87fe78b3bc7p-10, 0x1.4309130c055a1p-13, 0x1.ffcbfbf8bbab3p-17, 0x1.62bfcdd0ec5cep-20,
    0x1.b5260da2eb55ap-24, 0x1.e611bbaac023ep-28, 0x1.e80f10f800512p-32};
// Within 0.04 ulp.
static constant double EXP10_double[] = {0x1.26bb1bbb55516p+1, 0x1.53524c73cea6fp+1, 0x1.0470591de2b7bp+1,
    0x1.2bd7609fd666cp+0, 0x1.1429ffd210f01p-1, 0x1.a7ed709c93a1cp-3, 0x1.16e4df1a51218p-4, 0x1.4116665f684d1p-6,
    0x1.48996263efda5p-8, 0x1.2f6bee70b6b68p-10, 0x1.f85d01f3302a1p-13};
// Within 0.17 ulp.
static constant double EXPM1_double[] = {0x1.0000000000005p-1, 0x1.555555555554fp-3, 0x1.5555555552274p-5,
    0x1.1111111114e26p-7, 0x1.6c16c17ec7a32p-10, 0x1.a01a0186cddb2p-13, 0x1.a019a7ce59d1dp-16, 0x1.71de6748af69p-19,
    0x1.28a177070951cp-22, 0x1.ae9798fe54176p-26};
// Within 0.00 ulp.
static constant double SINH_double[] = {0x1.5555555555559p-3, 0x1.111111110f624p-7, 0x1.a01a01b0250ecp-13,
    0x1.71ddf79e06ffp-19, 0x1.af601ca3fba9ap-26};
// Within 0.03 ulp.
static constant double COSH_double[] = {0x1.000000000000bp-1, 0x1.5555555550254p-5, 0x1.6c16c18543062p-10,
    0x1.a01997808cae7p-16, 0x1.28af85f0d49dfp-22};
// Within 0.00 ulp.
static constant double LOG_OF_RATIO_double[] = {0x1.5555555555555p-4, 0x1.9999999999d1p-7, 0x1.24924924399c3p-9,
    0x1.c71c724b405f4p-12, 0x1.745ce1d5872c5p-14, 0x1.3b202246c7fb1p-16, 0x1.0f67769a46ea3p-18, 0x1.0f0c0b77432b7p-20};
// Within 0.01 ulp.
static constant double LOG1P_double[] = {0x1.5555555555592p-2, 0x1.999999997ff64p-3, 0x1.24924941db379p-3,
    0x1.c71c521a26335p-4, 0x1.74663ba13b1cep-4, 0x1.39a20bca65a4p-4, 0x1.2f0250916580ap-4};
// Within 0.03 ulp.
static constant double SIN_double[] = {-0x1.5555555555548p-3, 0x1.111111110f73p-7, -0x1.a01a019be923bp-13,
    0x1.71de35553053p-19, -0x1.ae5e4b8ac454ap-26, 0x1.5d8b588f891f7p-33};
// Within 0.55 ulp.
static constant double COS_double[] = {-0x1.fffffffffff96p-2, 0x1.555555554f057p-5, -0x1.6c16c1640556fp-10,
    0x1.a019f8180078ep-16, -0x1.27df44291c367p-22, 0x1.1b8b0b7ba4b24p-29};
// Within 0.05 ulp.
static constant double X_COT_double[] = {-0x1.555555555556bp-2, -0x1.6c16c16c1164cp-6, -0x1.1566abc3bb21fp-9,
    -0x1.bbd776be78536p-13, -0x1.66a969fc265b5p-16, -0x1.2272bc6eba8c3p-19, -0x1.d8c42d5dbf7d8p-23,
    -0x1.69386be9d63d8p-26, -0x1.aa861ebe95592p-29};
// Within 0.25 ulp.
static constant double ATAN_double[] = {-0x1.555555555544cp-2, 0x1.999999998411ap-3, -0x1.2492491fa2326p-3,
    0x1.c71c709e1edb5p-4, -0x1.745d023139e5p-4, 0x1.3b12b2ea21b72p-4, -0x1.11089d06393cdp-4, 0x1.e1781723df194p-5,
    -0x1.ad32b94a5e454p-5, 0x1.7ee3f11dfa492p-5, -0x1.4f4511e0aae91p-5, 0x1.1715b7d1ce769p-5, -0x1.a72637b01dc84p-6,
    0x1.162bb73455f77p-6, -0x1.2cf683d4f80f5p-7, 0x1.f96a8e225671ep-9, -0x1.312869b37dbb2p-10, 0x1.d3b76ac735e6cp-13,
    -0x1.53e278c46de3ep-16};
// Within 0.13 ulp.
static constant double ASIN_double[] = {0x1.555555555538ep-3, 0x1.333333336ec44p-4, 0x1.6db6db424ba8ap-5,
    0x1.f1c72c48ccdaep-6, 0x1.6e89f2b4f424bp-6, 0x1.1c6bf9c0793f8p-6, 0x1.c6fbd6ba641b6p-7, 0x1.8ecfee37e3056p-7,
    0x1.ab5c8b81fff81p-8, 0x1.404510c0f14ecp-6, -0x1.0a541619882a1p-6, 0x1.059a83e1a8497p-5};
// Within 2.31 ulp.
static constant double ERF_EXPONENT_double[] = {-0x1.20dd750429b6cp+0, -0x1.45f306dc9cbebp-1, -0x1.a4f4e2a14f117p-4,
    0x1.396685703fd8dp-6, 0x1.b6b761b22afc6p-13, -0x1.bca73e26acd2p-10, 0x1.356c9e03cf5b7p-11, -0x1.b540ff62a55d4p-16,
    -0x1.0c98f9ea2b9a5p-14, 0x1.e4935e8c0e381p-16, -0x1.283542035959ep-19, -0x1.181a2bc8bfc47p-18,
    0x1.8831ec5181b06p-19, -0x1.39113034f7272p-20, 0x1.6299999d54825p-22, -0x1.2afa2029996acp-24, 0x1.77bd373f8bc56p-27,
    -0x1.56e881f49e6e8p-30, 0x1.ad9f70a11563ep-34, -0x1.49fc2e2acb26bp-38, 0x1.d361b73e45b3bp-44};
// Within 0.74 ulp.
static constant double SCALED_ERFC_double[] = {0x1.12f21ddd9f5e2p+0, -0x1.c44c471baa378p-1, 0x1.2e326945de226p-1,
    -0x1.3deb21415dd88p-2, 0x1.e995f11b2161p-4, -0x1.b78993d651422p-6, -0x1.3dd3e73ba677ep-10, 0x1.8dae39e4396ap-9,
    -0x1.1f78de20ead34p-11, -0x1.2238e91793e5fp-12, 0x1.c324ab2004d1ap-14, 0x1.fdf84a9f28a32p-16,
    -0x1.2513662e948bcp-16, -0x1.3e5ad575d0744p-18, 0x1.72a6753206359p-19, 0x1.091353f034938p-20,
    -0x1.b170c739132a9p-22, -0x1.d4ecf8f36b925p-23, 0x1.7bbc8995414f6p-25, 0x1.4babdadb6ef5ep-25, -0x1.f034e13269bcp-30,
    -0x1.d08fcabecc8e1p-29};
// Within 0.41 ulp.
static constant double NEAR_GAMMA_double[] = {-0x1.b0ee6072093cep-2, 0x1.847c812d6667bp-3, 0x1.6f22255df4fbp-10,
    -0x1.a936bdbcd15bap-6, 0x1.103a7156b68a1p-7, -0x1.2a4b370bfda42p-12, -0x1.108db52071f0ap-11, 0x1.4d7b80c36b232p-13,
    -0x1.c252b577b353fp-17, -0x1.14d631df0574dp-18, 0x1.9c5e523b37bedp-20, -0x1.a887846920541p-23,
    -0x1.0b79775b21303p-27, 0x1.05e0b4b780c3p-27, -0x1.730619a1ed5aep-30, 0x1.543531c84bdb8p-34, 0x1.324c9cc7f8fbcp-36,
    -0x1.6b7cbdbd7d9a8p-38, 0x1.55b6272d30049p-42};
// Within 0.94 ulp.
static constant double STIRLING_double[] = {0x1.40d931ff62705p+1, 0x1.abcc42a9dab8fp-3, 0x1.1d32d7074586dp-7,
    -0x1.b87925ff444e8p-8, -0x1.2d9bdb75c844bp-11, 0x1.01c5cc8c73cc2p-9, 0x1.4c20e50eabbb7p-13, -0x1.6215337ad8597p-10,
    -0x1.caee12f8d9e61p-11, 0x1.441a71299f64bp-8, -0x1.c3bdeecd4914p-8, 0x1.452e7d278dd87p-8, -0x1.a902915b7884ep-10};
