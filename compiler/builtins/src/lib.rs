//! OpenCL C's built-in functions, compiled from `library/` to LLVM bitcode for `spir64-unknown-unknown`.
//!
//! The bitcode is cut into shards, so that a kernel pays only for what it calls. A shard defines its symbols with
//! `linkonce_odr` linkage, and may call other shards and the `__cruller_*` primitives. The index holds offsets and no
//! pointers, so it costs nothing when the process starts.

static NAMES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/names"));
static SHARDS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shards"));
static INDEX: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/index"));

/// Four little-endian `u32`: the range of a symbol in `NAMES`, then that of its shard in `SHARDS`.
type Entry = [u8; 16];

/// The bitcode of a small module that defines `symbol`, a name as clang mangles it.
pub fn bitcode_for(symbol: &str) -> Option<&'static [u8]> {
    let found = entries().binary_search_by(|entry| name(entry).cmp(symbol.as_bytes())).ok()?;
    Some(shard(&entries()[found]))
}

/// Every symbol that the library defines, in sorted order.
pub fn symbols() -> impl Iterator<Item = &'static str> {
    entries().iter().filter_map(|entry| str::from_utf8(name(entry)).ok())
}

fn entries() -> &'static [Entry] {
    INDEX.as_chunks().0
}

fn name(entry: &Entry) -> &'static [u8] {
    &NAMES[field(entry, 0)..field(entry, 1)]
}

fn shard(entry: &Entry) -> &'static [u8] {
    &SHARDS[field(entry, 2)..field(entry, 3)]
}

fn field(entry: &Entry, index: usize) -> usize {
    u32::from_le_bytes(entry.as_chunks().0[index]) as usize
}
