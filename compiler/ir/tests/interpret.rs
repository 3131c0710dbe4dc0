//! The interpreter on kernels whose results are known.

use cruller_ir::interpret::{Argument, Error, Launch, Range, run};
use cruller_ir::verify;

/// Runs a body that sees `out` (eight words of zero), `id`, and `mine`, the address of `out[id]`.
fn words(range: Range, body: &str) -> Result<Vec<i32>, Error> {
    let text = format!(
        "sub_group_size 4\nfunction k(out: global*) {{\nslot0 size 8 align 8\nstart:\nid64: i64 = globalid.0
        id: i32 = trunc id64\nbytes: i32 = mul id, i32 4\nmine: global* = offset out, bytes\n{body}\nreturn\n}}
        function twice(x: i32) -> i32 {{\nstart:\ny: i32 = add x, x\nreturn y\n}}"
    );
    let module = text.parse().unwrap();
    verify(&module).unwrap();
    let launch = Launch::new(range, vec![Argument::Buffer(0)], vec![vec![0; 32]]);
    let outcome = run(&module, &Launch { local_bytes: 16, step_limit: 10_000, ..launch })?;
    Ok(outcome.buffers[0].as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect())
}

/// The `r` that each of eight work-items computes.
fn results(body: &str) -> Vec<i32> {
    words(Range::linear(8, 8), &format!("{body}\nstore.align4 mine, r")).unwrap()
}

#[test]
fn offsets_and_partial_groups() {
    let range = Range { offset: [1, 0, 0], ..Range::linear(6, 4) };
    let body = "size: i64 = localsize.0\nn: i32 = trunc size\nr: i32 = call.f1 n\nstore.align4 mine, r";
    assert_eq!(words(range, body).unwrap(), [0, 8, 8, 8, 8, 4, 4, 0]);
}

#[test]
fn barriers_order_local_memory() {
    let body = "tile: local* = address.local\nplace: i32 = and bytes, i32 12\nto: local* = offset tile, place
        store.align4 to, id\nbarrier\nmirror: i32 = xor place, i32 12\nfrom: local* = offset tile, mirror
        r: i32 = load.align4 from\nstore.align4 mine, r";
    assert_eq!(words(Range::linear(8, 4), body).unwrap(), [3, 2, 1, 0, 7, 6, 5, 4]);
}

#[test]
fn sub_groups() {
    assert_eq!(results("r: i32 = reduce.add id"), [6, 6, 6, 6, 22, 22, 22, 22]);
    assert_eq!(results("r: i32 = reduce2.smax id"), [1, 1, 3, 3, 5, 5, 7, 7]);
    assert_eq!(results("r: i32 = exclusivescan.add id"), [0, 0, 1, 3, 0, 4, 9, 15]);
    assert_eq!(results("r: i32 = subgroupshuffle id, i32 6"), [2, 2, 2, 2, 6, 6, 6, 6]);
    let divergent = "odd: i1 = trunc id\nbranch odd, some, all(i32 0)\nsome:\nvotes: i32 = ballot i1 1\njump all(votes)
        all(mask: i32):\nr: i32 = inclusivescan.add mask";
    assert_eq!(results(divergent), [0, 10, 10, 20, 0, 10, 10, 20]);
}

#[test]
fn arithmetic_at_the_edges() {
    for (body, expected) in [
        ("r: i32 = ftos f32 1e20", i32::MAX),
        ("r: i32 = add.nsw i32 0x7fffffff, i32 1", 0xa5a5_a5a5_u32 as i32),
        ("r: i32 = ftou f64 -3.0", 0),
        ("r: i32 = funnelright i32 1, i32 2, i32 33", i32::MIN + 1),
        ("s: i7 = saddsat i7 -60, i7 -60\nr: i32 = sext s", -64),
        ("p: i128 = mul i128 0xffffffffffffffff, i128 6\nh: i128 = lshr p, i128 64\nr: i32 = trunc h", 5),
        ("m: i1x4 = build i1 1, i1 0, i1 1, i1 1\nb: i4 = bits m\nr: i32 = zext b", 13),
        // Both lie just above a tie, which rounding twice would miss.
        ("h: f16 = fresize f64 0x3ff0020000000001\nb: i16 = bits h\nr: i32 = zext b", 0x3c01),
        ("f: f32 = utof i64 0x8000008000000001\nr: i32 = bits f", 0x5f000001),
    ] {
        assert_eq!(results(body)[0], expected, "{body}");
    }
}

#[test]
fn masked_lanes_touch_nothing() {
    let body = "mask: i1x2 = build i1 1, i1 0\nstore.align4 mine, i32x2 5, mask\nv: i32x2 = load.align4 mine, mask
        r: i32 = extract v, i32 0";
    assert_eq!(results(body), [5; 8]);
}

#[test]
fn faults() {
    let error = |body| words(Range::linear(8, 8), body).unwrap_err().to_string();
    assert!(error("store.align4 mine, i32x2 0").contains("at offset 32 lie outside 32 bytes of global memory"));
    assert!(error("p: private* = address.slot0\nq: private* = offset p, i32 -1\nx: i8 = load.align1 q").contains("-1"));
    assert!(error("x: i32 = load.align8 mine").contains("4 past a multiple of 8"));
    assert!(error("c: i1 = trunc id\nbranch c, a, b\na:\nbarrier\njump b\nb:").contains("not all of the group"));
    assert_eq!(words(Range::linear(1, 1), "jump a\na:\njump a\nb:"), Err(Error::StepLimit));
}
