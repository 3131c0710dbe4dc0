//! Runs the text cases in `ir/`, whose form `docs/testing.md` gives.
//!
//! After its pass, a case must verify, must meet the expectations in its comments, and must leave the same memory
//! as before in the interpreter.

mod launch;
mod regions;
mod strides;
mod tiles;

use cruller_ir::{Function, Module, Variable, verify};
use cruller_passes::analysis::{Flow, Lanes, Shape, Shapes, Spread};
use cruller_passes::*;
use launch::Param;
use std::path::Path;

/// The rest of each comment that starts with this word.
fn directives<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = &'t str> {
    text.lines().filter_map(move |line| line.split_once("; ")?.1.strip_prefix(word)?.strip_prefix(": "))
}

/// How values differ along a row of eight work-items, or else within the whole group.
fn shapes(kernel: &Function, in_step: bool) -> (Flow, Shapes) {
    let params = Param::shapes(kernel, in_step);
    let spread = Spread { lanes: 8, rows: 2, params: &params, in_step, may_assume: None, all_divergent: false };
    let flow = Flow::new(kernel);
    let shapes = Shapes::new(kernel, &flow, spread);
    (flow, shapes)
}

fn describe(shape: Shape) -> String {
    let lanes = match shape.lanes {
        Lanes::Varying => return "varying".into(),
        Lanes::Linear { stride: 0, .. } => "uniform".into(),
        Lanes::Linear { stride, no_wrap, .. } => format!("stride {stride}{}", if no_wrap { "" } else { " wrapping" }),
    };
    format!("{}{lanes}{}", if shape.is_likely() { "likely " } else { "" }, if shape.by_row { " by row" } else { "" })
}

/// Each `; shape:` comment gives the shape of the instruction on its line.
fn check_shapes(text: &str) {
    let mark = |(number, line): (usize, &str)| line.replace("; shape:", &format!("@{number};")) + "\n";
    let mut module: Module = text.lines().enumerate().map(mark).collect::<String>().parse().unwrap();
    close_loops(module.kernel_mut());
    let (kernel, lines) = (module.kernel(), text.lines().collect::<Vec<_>>());
    let (_, shapes) = shapes(kernel, true);
    let marked: Vec<_> = kernel.instructions().filter(|&value| kernel[value].line > 0).collect();
    assert_eq!(marked.len(), directives(text, "shape").count());
    for value in marked {
        let line = lines[kernel[value].line as usize];
        assert_eq!(Some(&*describe(shapes[value])), directives(line, "shape").next(), "{line}");
    }
}

/// Gives the text that the expectations speak of, and modules that must all mean the same as the case.
fn apply(pass: &str, mut module: Module) -> (String, Vec<Module>) {
    let kernel = module.kernel_mut();
    match pass {
        "close_loops" => close_loops(kernel),
        "make_reducible" => {
            make_reducible(kernel);
            let cfg = cruller_ir::cfg::Cfg::new(kernel);
            for &to in &cfg.order {
                assert!(
                    cfg.predecessors[to].iter().all(|&from| !cfg.is_retreating(from, to) || cfg.dominates(to, from))
                );
            }
        }
        "narrow_addresses" => narrow_addresses(kernel, &shapes(kernel, true).1, true),
        "opt_atomic_sums" => opt_atomic_sums(kernel),
        "opt_dead_code" => opt_dead_code(kernel),
        "opt_if_convert" => {
            let (flow, shapes) = shapes(kernel, true);
            opt_if_convert(kernel, &flow, &shapes);
        }
        "opt_inductions" => {
            let (flow, shapes) = shapes(kernel, false);
            opt_inductions(kernel, &flow, &shapes);
        }
        "opt_merge_accesses" => _ = opt_merge_accesses(kernel, &shapes(kernel, true).1, true, false),
        "opt_prefetch" => {
            let (flow, shapes) = shapes(kernel, true);
            opt_prefetch(kernel, &flow, &shapes);
        }
        "opt_unroll_loads" => {
            opt_unroll_loads(kernel, Loads { with_known_step: 4, with_given_step: 4 });
            opt_dead_code(kernel);
        }
        "opt_unroll_walks" => {
            close_loops(kernel);
            let (flow, shapes) = shapes(kernel, true);
            opt_unroll_walks(kernel, &flow, &shapes, 4);
            opt_dead_code(kernel);
        }
        "opt_streaming" => opt_streaming(kernel),
        "opt_trivial_params" => opt_trivial_params(kernel),
        "promote_variables" => promote_variables(kernel, Variable::from_u32(0)),
        "scalarize" => scalarize(kernel),
        "lower_private" => {
            let base = |kernel: &Function| [Param::Scratch, Param::Lane].map(|param| param.of(kernel));
            let stride = lower_private(&mut module, launch::ITEMS as u32, base).lane_stride;
            return (format!("lane stride {stride}\n{module}"), vec![launch::with_lane_stride(module, stride)]);
        }
        "split_regions" => return regions::split(module),
        "vectorize" => return tiles::vectorize(module),
        _ => panic!("there is no pass called {pass}"),
    }
    (module.to_string(), vec![launch::with_lane_stride(module, 0)])
}

fn check_text(text: &str, result: &str) {
    let mut rest = result;
    for wanted in directives(text, "check") {
        rest = rest.split_once(wanted).unwrap_or_else(|| panic!("`{wanted}` is not next in\n{result}")).1;
    }
    for (count, wanted) in directives(text, "count").map(|directive| directive.split_once(' ').unwrap()) {
        assert_eq!(result.matches(wanted).count().to_string(), count, "`{wanted}` in\n{result}");
    }
    assert!(directives(text, "check").chain(directives(text, "count")).count() > 0, "the case expects nothing");
}

fn run(path: &Path) {
    let text = std::fs::read_to_string(path).unwrap();
    let module: Module = text.parse().unwrap();
    verify(&module).unwrap();
    let pass = directives(&text, "pass").next().expect("the case names its pass");
    if pass == "shapes" {
        return check_shapes(&text);
    }
    let expected = launch::run(&launch::with_lane_stride(module.clone(), 0));
    assert_ne!(expected, launch::data(), "the case leaves no result");
    let (result, modules) = apply(pass, module);
    check_text(&text, &result);
    for module in modules {
        verify(&module).unwrap_or_else(|fault| panic!("{fault}\n{module}"));
        assert!(launch::run(&module) == expected, "the meaning has changed:\n{module}");
    }
}

#[test]
fn cases() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/ir");
    let paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let fails = |path: &&std::path::PathBuf| {
        let thread = std::thread::Builder::new().name(path.file_name().unwrap().display().to_string());
        std::thread::scope(|scope| thread.spawn_scoped(scope, || run(path)).unwrap().join().is_err())
    };
    let failed: Vec<_> = paths.iter().filter(fails).collect();
    assert!(!paths.is_empty() && failed.is_empty(), "{failed:#?}");
}
