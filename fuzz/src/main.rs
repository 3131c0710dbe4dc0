//! Fuzzes the parser that `PARSER` names. `scripts/fuzz` builds and runs this.
#![no_main]

use cruller_format::binary;
use cruller_format::printf::Format;
use cruller_format::program::ProgramInfo;
use cruller_format::protocol::Reply;
use cruller_format::spirv::Module;
use cruller_format::target::{Machine, Slots, Target, X86Level};
use cruller_frontend::{Linked, Source};
use cruller_gen_isa::Chip;
use cruller_runtime::compiler::cache;
use std::sync::LazyLock;

type Parser = fn(&[u8]) -> Option<()>;

const PARSERS: [(&str, Parser); 6] = [
    ("binary", binary),
    ("cache", cache),
    ("options", options),
    ("printf", printf),
    ("spirv", spirv),
    ("gen", gen_code),
];

static CHOSEN: LazyLock<Parser> = LazyLock::new(|| {
    let name = std::env::var("PARSER").unwrap_or_default();
    PARSERS.iter().find(|parser| parser.0 == name).expect("PARSER names a parser").1
});

static TARGET: LazyLock<Target> = LazyLock::new(|| Target {
    machine: Machine::X86(X86Level::Avx2),
    opencl_version: 310,
    extensions: cruller_runtime::extensions::all().chain(["cl_intel_subgroups"]).map(String::from).collect(),
    debug: Vec::new(),
    profile: false,
    slots: Slots { read_images: 8, write_images: 8, samplers: 8 },
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    CHOSEN(bytes);
});

/// The checksum is mended and the stamp made to match, or nothing would get past them.
fn binary(bytes: &[u8]) -> Option<()> {
    let _ = binary::read(bytes, &[0; 32]);
    let (head, body) = (bytes.get(..12)?, bytes.get(44..)?);
    let mended = [head, blake3::hash(body).as_bytes(), body].concat();
    let (portable, _) = binary::read(&mended, &[1; 32]).ok()?;
    let stamp = mended[binary::write(&portable, None).len()..].first_chunk()?;
    let native = binary::read(&mended, stamp).ok()?.1?;
    let again = binary::write(&portable, Some((stamp, &native)));
    let (portable, native) = binary::read(&again, stamp).unwrap();
    assert_eq!(binary::write(&portable, Some((stamp, &native.unwrap()))), again);
    Some(())
}

fn cache(bytes: &[u8]) -> Option<()> {
    let key = [0; 32];
    let _ = cache::decode::<Reply>(&key, bytes);
    let body = bytes.get(32..)?;
    cache::decode::<Reply>(&key, &[blake3::keyed_hash(&key, body).as_bytes(), body].concat()).map(drop)
}

fn build(text: &[u8], options: &[u8]) -> Option<Linked> {
    let source = Source { text, options, headers: Vec::new(), link: true };
    Some(cruller_frontend::compile(&source, &TARGET, &mut String::new()).ok()?.0)
}

fn options(bytes: &[u8]) -> Option<()> {
    static OBJECT: LazyLock<Vec<u8>> =
        LazyLock::new(|| build(b"kernel void k() {}", b"").expect("it is valid").bitcode);
    // They come as a C string.
    let options = bytes.split(|&byte| byte == 0).next()?;
    let _ = cruller_frontend::link(&[&OBJECT], options, &TARGET, &mut String::new());
    build(b"kernel void k(global int *A) { *A = 1; }", options).map(drop)
}

/// A format, a NUL, and the words of its records.
fn printf(bytes: &[u8]) -> Option<()> {
    let (format, rest) = (Format::parse(bytes).ok()?, bytes.splitn(2, |&byte| byte == 0).nth(1)?);
    let (printf_formats, printf_strings) = (vec![format], vec![b"text".to_vec().into()]);
    let words: Vec<_> = [0].into_iter().chain(rest.as_chunks().0.iter().copied().map(u64::from_le_bytes)).collect();
    let program = ProgramInfo { printf_formats, printf_strings, ..ProgramInfo::default() };
    cruller_runtime::printf::print(&program, &words, &mut Vec::new());
    cruller_runtime::printf::flush();
    Some(())
}

fn spirv(bytes: &[u8]) -> Option<()> {
    let mut module = Module::read(bytes).ok()?;
    for constant in module.constants().into_values().flatten().filter(|constant| constant.size <= 8) {
        module.specialize(constant, &[1; 8][..constant.size]);
    }
    let Linked { bitcode, info } = build(&module.to_bytes(), b"-cl-kernel-arg-info")?;
    let name = &info.as_ref()?.kernels.first()?.name;
    cruller_frontend::import_kernel(&bitcode, name, &TARGET, None, &mut |_, _| {}).ok().map(drop)
}

fn gen_code(bytes: &[u8]) -> Option<()> {
    for chip in Chip::ALL {
        let _ = (cruller_gen_isa::disassemble(chip, bytes), cruller_gen_sim::Program::new(chip, bytes));
        let Ok(decoded) = cruller_gen_isa::decode(chip, bytes) else { continue };
        let Ok(encoded) = cruller_gen_isa::encode(chip, &decoded.instructions) else { continue };
        assert_eq!(
            cruller_gen_isa::decode(chip, &encoded.bytes).unwrap().instructions.len(),
            decoded.instructions.len()
        );
    }
    Some(())
}
