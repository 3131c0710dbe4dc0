//! Shrinks a failing kernel, for as long as the caller finds that it still fails.

use crate::case::{Argument, Case};
use crate::generate::indent;
use std::ops::Range;

/// Drops statements, unwraps blocks and then cuts expressions down to their parts.
pub fn reduce(source: &str, mut fails: impl FnMut(&str) -> bool) -> String {
    let mut lines: Vec<String> = source.lines().map(|line| line.trim().into()).collect();
    for candidates in
        [without_statement, without_statement, without_statement, with_smaller_expression, without_statement]
    {
        // From the end, since uses follow declarations.
        let mut at = lines.len();
        while at > 0 {
            at = lines.len().min(at) - 1;
            if let Some(smaller) = candidates(&lines, at).into_iter().find(|smaller| fails(&indent(smaller))) {
                at += usize::from(smaller.len() == lines.len());
                lines = smaller;
            }
        }
    }
    indent(lines)
}

/// Drops the integer parameters that the kernel does not mention.
pub fn drop_unused_parameters(case: &mut Case) -> Option<()> {
    let (head, rest) = case.source.split_once("kernel void k(")?;
    let (params, body) = rest.split_once(')')?;
    let words: Vec<_> = body.split(|character: char| !character.is_alphanumeric()).collect();
    let is_needed = |(param, argument): &(&str, Argument)| {
        !matches!(argument, Argument::Integer(..)) || param.rsplit(' ').next().is_some_and(|name| words.contains(&name))
    };
    let pairs = params.split(", ").zip(case.launch.arguments.clone());
    let (params, arguments): (Vec<_>, _) = pairs.filter(is_needed).unzip();
    (case.source, case.launch.arguments) = (format!("{head}kernel void k({}){body}", params.join(", ")), arguments);
    Some(())
}

fn is_fixed(line: &str) -> bool {
    line.starts_with(['}', '#', '/']) || line.starts_with("kernel") || line.contains("reqd_sub_group_size")
}

fn without_statement(lines: &[String], at: usize) -> Vec<Vec<String>> {
    let line = &lines[at];
    if is_fixed(line) {
        return Vec::new();
    }
    let mut depth = 0;
    let closes = |line: &String| {
        depth += i32::from(line.ends_with('{')) - i32::from(line.starts_with('}'));
        depth == 0
    };
    let mut end = at + lines[at..].iter().position(closes).unwrap_or(0);
    let inside = lines.get(at + 1..end).filter(|_| !line.contains("uint f"));
    end += usize::from(line == "do {" && lines[end + 1].starts_with("while"));
    [Some(&[][..]), inside].into_iter().flatten().map(|kept| [&lines[..at], kept, &lines[end + 1..]].concat()).collect()
}

/// The outermost parentheses in a part of a line.
fn groups(line: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (mut open, mut found) = (Vec::new(), Vec::new());
    for (at, character) in line.char_indices().filter(|(at, _)| within.contains(at)) {
        match character {
            '(' => open.push(at),
            ')' => found.extend(open.pop().filter(|_| open.is_empty()).map(|start| start..at + 1)),
            _ => {}
        }
    }
    found
}

fn with_smaller_expression(lines: &[String], at: usize) -> Vec<Vec<String>> {
    let line = &lines[at];
    // Anything shorter is a cast, a query or hardly worth a run.
    let long = |within| groups(line, within).into_iter().filter(|group: &Range<usize>| group.len() > 12);
    let (mut waiting, mut smaller): (Vec<_>, Vec<_>) = (long(0..line.len()).collect(), Vec::new());
    while let Some(group) = waiting.pop().filter(|_| !is_fixed(line) && !line.contains("uint f")) {
        let parts: Vec<_> = long(group.start + 1..group.end - 1).collect();
        for part in ["(1)"].into_iter().chain(parts.iter().map(|part| &line[part.clone()])) {
            let mut copy = lines.to_vec();
            copy[at].replace_range(group.clone(), part);
            smaller.push(copy);
        }
        waiting.extend(parts);
    }
    smaller
}

#[test]
fn keeps_only_what_fails() {
    let source =
        "kernel void k() {\na;\nif (c) {\nb;\nx = (one + two + (the culprit, here));\n}\ndo {\nd;\n}\nwhile (e);\n}";
    let reduced = reduce(source, |smaller| smaller.contains("culprit"));
    assert_eq!(reduced, "kernel void k() {\n  x = (the culprit, here);\n}\n");
}
