//! The text form reads back exactly, and the parser and the verifier say where a fault is.

use cruller_ir::{Module, verify};

const EVERYTHING: &str = r#"sub_group_size 4
table0 align 4 01000000ff000000

f0 = function "all"(v0: global*, v1: i32) {
  slot0 size 16 align 8
  var0 f32x2
b0:
  v2: i64 = globalid.0 @3
  v3: i64 = shl.nsw v2, i64 2
  v4: global* = offset v0, v3
  v5: f32x2 = load.align4.volatile v4, i1x2 1
  v6: f32x2 = fma v5, f32x2 -1.5e-30, f32x2 0x7fc00001
  v7: f32x3 = shuffle.1.0.3 v6, f32x2 undef
  v8: private* = address.slot0
  store.align8 v8, v7
  set.var0 v6
  v9: i1 = slt v1, i32 -7
  branch v9, rare b1, b3(f16 0x3c00)
b1:
  v10: constant* = address.table0
  v11: local* = address.local
  v12: i32 = atomic.compareexchange v11, v1, i32 0
  v13: i32 = exclusivescan.add v12
  v14: f16 = call.f1 v13
  switch v13, 4294967295: b3(v14), default: b2
b2:
  unreachable
b3(v15: f16):
  barrier
  return
}

f1 = function "helper.1"(v0: i32) -> f16 {
b0:
  v1: f16 = stof v0
  return v1
}
"#;

#[test]
fn round_trips() {
    let module: Module = EVERYTHING.parse().unwrap();
    verify(&module).unwrap();
    assert_eq!(module.to_string(), EVERYTHING);
    let saved_on_windows = format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"));
    assert_eq!(saved_on_windows.parse::<Module>().unwrap().to_string(), EVERYTHING);
}

#[test]
fn renumbers_and_drops_unreachable_blocks() {
    let text = "function k(n: i32) { ; a comment\nstart:\njump end(n)\nlost:\njump end(n)\nend(m: i32):\nreturn\n}";
    let printed = "function \"k\"(v0: i32) {\nb0:\n  jump b1(v0)\nb1(v1: i32):\n  return\n}\n";
    assert_eq!(text.parse::<Module>().unwrap().kernel().to_string(), printed);
}

#[test]
fn faults_are_located() {
    for (from, to, message) in [
        ("globalid.0", "global.0", "line 8: `global.0` is not an operation"),
        ("v3: i64", "v2: i64", "line 9: `v2` is defined twice"),
        ("i64 2", "i64 two", "line 9: `two` is not a constant of type i64"),
        ("default: b2", "default: b9", "line 31: `b9`, used on line 25, is not defined"),
        ("i64 2", "i32 2", "f0 \"all\": b0: `v3: i64 = shl.nsw v2, i32 2`: shl does not make i64 from (i64, i32)"),
        ("i1x2 1", "i1x4 1", "does not make f32x2 from (global*, i1x4)"),
        ("1.0.3", "1.0.4", "does not make f32x3"),
        ("slt", "flt", "flt does not make i1"),
        ("i32 -7", "i32 0x100000000", "a constant is wider than its type"),
        ("b3(f16 0x3c00)", "b3", "an edge gives () for (f16)"),
        ("b3(f16 0x3c00)", "b3(v14)", "the definition of v14 does not dominate this use"),
        ("  barrier", "  set.var0 v14", "b3: `set.var0 v14`: the definition of v14 does not dominate"),
        ("default: b2", "default: b0", "an edge leads to the entry"),
        ("return v1", "return v0", "the function has another result type"),
        ("stof v0", "call.f1 v0", "f1 calls itself"),
    ] {
        let error = EVERYTHING.replace(from, to).parse().and_then(|module| verify(&module)).unwrap_err();
        assert!(error.contains(message), "{from} -> {to}: {error}");
    }
}
