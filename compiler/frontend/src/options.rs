//! The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use crate::Error;
use cruller_format::protocol::Failure;

/// Permissions that change nothing: a kernel gives the same bits however it is compiled.
const PERMISSIONS: [&str; 4] =
    ["-cl-denorms-are-zero", "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations", "-cl-no-subgroup-ifp"];

fn invalid(cause: String) -> Error {
    Error { failure: Failure::Options, ..cause.into() }
}

fn split(options: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    // As in a shell, but a backslash that escapes no quote or space is itself.
    let (options, mut escaped) = (crate::files::clean(options), Vec::new());
    let mut bytes = options.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => escaped.extend([byte, bytes.next_if(|next| b"\"' \\".contains(next)).unwrap_or(byte)]),
            b'\r' => escaped.push(b' '),
            _ => escaped.push(byte),
        }
    }
    shlex::bytes::split(&escaped).ok_or_else(|| invalid("a quote in the options is not closed".into()))
}

#[derive(Debug, Default, PartialEq)]
pub struct CompileOptions {
    /// For `clang -cc1`.
    pub clang: Vec<Vec<u8>>,
    /// The OpenCL version that a device needs for the language, as `__OPENCL_VERSION__` gives it, if above 3.0.
    pub version: u32,
    pub flush_denormals: bool,
    pub exact_division: bool,
}

impl CompileOptions {
    pub fn parse(options: &[u8]) -> Result<Self, Error> {
        let mut clang: Vec<Vec<u8>> = vec!["-cl-std=CL1.2".into()];
        let (mut flush_denormals, mut exact_division, mut version) = (false, false, 0);
        let mut words = split(options)?.into_iter();
        while let Some(word) = words.next() {
            let text = String::from_utf8_lossy(&word).into_owned();
            flush_denormals |= text == "-cl-denorms-are-zero";
            exact_division |= text == "-cl-fp32-correctly-rounded-divide-sqrt";
            match text.as_str() {
                "-D" | "-U" | "-I" => {
                    let value = words.next().ok_or_else(|| invalid(format!("the option {text} needs a value")))?;
                    clang.extend([word, value]);
                }
                "-cl-std=CL1.0" | "-cl-std=CL1.1" | "-cl-std=CL1.2" | "-cl-std=CL2.0" | "-cl-std=CL3.0" => {
                    (clang[0], version) = (word, 0)
                }
                "-cl-std=CL3.1" => (clang[0], version) = ("-cl-std=CL3.0".into(), 310),
                "-w" | "-cl-single-precision-constant" | "-cl-kernel-arg-info" | "-cl-uniform-work-group-size" => {
                    clang.push(word)
                }
                "-cl-fast-relaxed-math" => clang.extend(
                    ["-D__FAST_RELAXED_MATH__", "-U__FINITE_MATH_ONLY__", "-D__FINITE_MATH_ONLY__"].map(Vec::from),
                ),
                "-cl-finite-math-only"
                | "-cl-mad-enable"
                | "-cl-strict-aliasing"
                | "-cl-opt-disable"
                | "-g"
                | "-cl-fp32-correctly-rounded-divide-sqrt"
                | "-O0"
                | "-O1"
                | "-O2"
                | "-O3" => {}
                _ if PERMISSIONS.contains(&text.as_str()) => {}
                _ if ["-D", "-U", "-I", "-W"].iter().any(|prefix| text.starts_with(prefix)) => clang.push(word),
                _ => return Err(invalid(format!("unknown build option '{text}'"))),
            }
        }
        Ok(Self { clang, version, flush_denormals, exact_division })
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct LinkOptions {
    pub library: bool,
    pub flush_denormals: bool,
}

impl LinkOptions {
    pub fn parse(options: &[u8]) -> Result<Self, Error> {
        let words: Vec<_> = split(options)?.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect();
        let has = |option| words.iter().any(|word| word == option);
        let known = ["-create-library", "-enable-link-options", "-cl-finite-math-only", "-cl-fast-relaxed-math"];
        if let Some(word) = words.iter().find(|word| !known.iter().chain(&PERMISSIONS).any(|known| known == word)) {
            return Err(invalid(format!("unknown link option '{word}'")));
        }
        if has("-enable-link-options") && !has("-create-library") {
            return Err(invalid("-enable-link-options needs -create-library".into()));
        }
        Ok(Self { library: has("-create-library"), flush_denormals: has("-cl-denorms-are-zero") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clang_args(options: &str) -> Vec<String> {
        let parsed = CompileOptions::parse(options.as_bytes()).unwrap();
        parsed.clang[1..].iter().map(|arg| String::from_utf8_lossy(arg).into()).collect()
    }

    #[test]
    fn quotes_and_backslashes_group_words() {
        assert_eq!(clang_args("-I \"my files\"\r\n-DN='2 + 5'"), ["-I", "my files", "-DN=2 + 5"]);
        assert_eq!(clang_args(r#"-DS=\"a\nb\" -Imy\ files"#), [r#"-DS="a\nb""#, "-Imy files"]);
    }

    #[test]
    fn bad_options_are_named() {
        for (options, cause) in [("-cl-fastest", "-cl-fastest"), ("-D", "needs a value"), ("-I \"open", "not closed")] {
            let error = CompileOptions::parse(options.as_bytes()).unwrap_err();
            assert_eq!(error.failure, Failure::Options);
            assert!(error.message.contains(cause), "{}", error.message);
        }
    }
}
