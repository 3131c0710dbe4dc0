//! How printf's text reaches the host's standard output.

use cruller_tests::{Child, Device};

/// The lines that `body` prints which start with `>`.
fn printed(body: impl FnOnce()) -> Option<Vec<String>> {
    if Child::role().is_some() {
        body();
        return None;
    }
    Some(Child::new("print").run().0.lines().filter_map(|line| line.strip_prefix('>')).map(String::from).collect())
}

#[test]
fn text_keeps_its_order_with_the_hosts_and_is_flushed_in_time() {
    let Some(lines) = printed(|| {
        let device = Device::open();
        let source = r#"kernel void k() { printf(">%s %.1v2hlf %#x\n", "kernel", (float2)(0.5f, -2), 255); }"#;
        let program = device.try_build_binary(&device.build(source, "").binary()).unwrap();
        // SAFETY: the argument is a C string.
        unsafe { libc::puts(c">buffered by C".as_ptr()) };
        device.run(&program.kernel("k"), &[], &[1], None);
        println!(">past C's buffer");
    }) else {
        return;
    };
    assert_eq!(lines, ["buffered by C", "kernel 0.5,-2.0 0xff", "past C's buffer"]);
}

#[test]
fn many_queues_lose_split_and_reorder_nothing() {
    const ITEMS: usize = 20_000;
    let Some(lines) = printed(|| {
        let source = r#"kernel void k(int queue) {
            for (int call = 0; call < get_global_id(0) % 4; call++)
                printf(">%d %zu %d\n", queue, get_global_id(0), call);
        }"#;
        let print = |queue: i32| {
            let device = Device::open();
            device.run(&device.build(source, "").kernel("k"), &[&queue], &[ITEMS], None);
        };
        std::thread::scope(|scope| (0..3).for_each(|queue| _ = scope.spawn(move || print(queue))));
    }) else {
        return;
    };
    let mut calls = vec![0; 3 * ITEMS];
    for line in lines {
        let numbers: Vec<usize> = line.split(' ').map(|number| number.parse().unwrap()).collect();
        let so_far = &mut calls[numbers[0] * ITEMS + numbers[1]];
        assert_eq!(numbers[2..], [*so_far]);
        *so_far += 1;
    }
    assert!(calls.into_iter().eq((0..3 * ITEMS).map(|item| item % 4)));
}
