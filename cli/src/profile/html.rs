//! The report as one web page: the JSON, and a script that draws it.

use super::report::Report;
use std::io::{self, Write};

pub fn write(report: &Report, to: &mut dyn Write) -> io::Result<()> {
    // Nothing in a kernel's source can end the element if that holds no `<`. The script inserts text only as text.
    let data = serde_json::to_string(report)?.replace('<', "\\u003c");
    write!(
        to,
        include_str!("page.html"),
        style = include_str!("page.css"),
        data = data,
        script = include_str!("page.js")
    )
}
