//! printf, from the source to the host's standard output.

use cruller_tests::{Child, Device};

/// What a kernel prints, with the build log, under each of some ways to compile it.
fn printed(source: &str, items: usize, check: impl Fn(&str, &str)) {
    const MARK: &str = "\n--mark--\n";
    if Child::role().is_some() {
        let device = Device::open();
        let program = device.build(source, "");
        print!("{MARK}{}{MARK}", program.log());
        let reloaded = device.try_build_binary(&program.binary()).unwrap();
        device.run(&reloaded.kernel("k"), &[], &[items], Some(&[items.min(64)]));
        return print!("{MARK}");
    }
    for debug in ["general,verify", "specialize,verify", "specialize,isa=sse2"] {
        let (out, _) = Child::new("print").env("CRULLER_DEBUG", debug).run();
        let parts: Vec<_> = out.split(MARK).collect();
        check(parts[2], parts[1]);
    }
}

#[test]
fn the_manuals_example_prints_what_it_says() {
    let blocks: Vec<_> = include_str!("../../docs/printf.md").split("```").collect();
    printed(&blocks[1]["c".len()..], 2, |text, log| assert_eq!((text, log), (&blocks[3]["text\n".len()..], "")));
}

#[test]
fn valid_formats_print_without_warnings() {
    let source = r#"#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(void) {
            printf("%zu %td %hhd %c|%-4s|%.2s %a %f %v2hf %v3ld %#v2hhx %v2lg 9%%\n", sizeof(int), (ptrdiff_t)-2, 255,
                'q', "ab", "xyz", 0.5f, -INFINITY, (half2)(1, 2), (long3)(-1, 0, 1L << 40), (uchar2)(1, 255),
                (double2)(1e100, NAN));
        }"#;
    let expected = "4 -2 -1 q|ab  |xy 0x1p-1 -inf 1.000000,2.000000 -1,0,1099511627776 0x1,0xff 1e+100,nan 9%\n";
    printed(source, 1, |text, log| assert_eq!((text, log), (expected, "")));
}

#[test]
fn formats_and_strings_come_through_functions_and_tables() {
    let source = r#"
        constant char *constant names[] = {"zero", "one", "two"};
        constant char *constant formats[] = {"<%d>", "[%d]"};
        constant char *parity(int n) { if (n & 1) return "odd"; return "even"; }
        __attribute__((noinline)) void show(constant char *format, constant char *text) { printf(format, text); }
        kernel void other(void) { show("%s?", "unused"); }
        kernel void k(void) {
            for (int i = 0; i < get_global_size(0) + 2; i++) {
                show("%s:", names[i]);
                show(i ? "%s," : "%s;", parity(i));
                printf(formats[i & 1], i);
            }
        }"#;
    printed(source, 1, |text, log| assert_eq!((text, log), ("zero:even;<0>one:odd,[1]two:even,<2>", "")));
}

#[test]
fn strings_may_be_made_at_run_time() {
    let source = r#"kernel void k(void) {
        int id = get_global_id(0);
        char own[24];
        for (int i = 0; i < 24; i++) own[i] = i < id ? 'a' + i : 0;
        printf("%02d %s|%.3s|%s\n", id, own, own, id ? &"0123456789"[id % 11] : (constant char *)0);
    }"#;
    printed(source, 20, |text, _| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        let (letters, digits) =
            ("abcdefghijklmnopqrstuvwxyz", |id| if id > 0 { &"0123456789"[id % 11..] } else { "(null)" });
        let expected = (0..20).map(|id| format!("{id:02} {0}|{0:.3}|{1}", &letters[..id], digits(id)));
        assert_eq!(lines, expected.collect::<Vec<_>>());
    });
}

#[test]
fn a_mismatch_is_a_warning_and_prints_nothing() {
    let source = r#"
        int show(constant char *format) { return printf(format, 1); }
        kernel void k(void) {
            printf("%d %d %d %d %d", show("%f"), show("%d %d"), show("%s"), show("%v2hld"), show("%n"));
        }"#;
    printed(source, 1, |text, log| {
        assert_eq!(text, "-1 -1 -1 -1 -1");
        assert_eq!(log.matches("warning: printf in 'show'").count(), 5, "{log}");
    });
}

#[test]
fn calls_in_divergent_loops_all_print_in_their_work_items_order() {
    let source = r#"kernel void k(void) {
        int id = get_global_id(0);
        for (int i = 0; i < id % 5; i++) if ((id + i) % 3) printf("%d %d\n", id, i);
    }"#;
    printed(source, 8192, |text, _| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_by_key(|line| line.split(' ').next().unwrap().parse::<u32>().unwrap());
        let calls = (0..8192).flat_map(|id| (0..id % 5).map(move |i| (id, i))).filter(|(id, i)| (id + i) % 3 != 0);
        assert!(lines.into_iter().eq(calls.map(|(id, i)| format!("{id} {i}"))));
    });
}
