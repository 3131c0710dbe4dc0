//! A kernel in `ocloc`'s device binary: its heaps, and the tokens that tell a driver where to patch them.

use crate::Result;

/// The kinds of token. A token is a list of dwords, after its kind and its size.
pub mod token {
    /// Their offset in the dynamic heap.
    pub const SAMPLERS: u32 = 5;
    /// Its offset in the surface heap.
    pub const BINDING_TABLE: u32 = 8;
    /// The argument, the type of image, its surface.
    pub const IMAGE: u32 = 12;
    /// An offset, and the bytes that the kernel's own variables take.
    pub const LOCAL_MEMORY: u32 = 15;
    /// The kind, the argument, the offset in the shared data, the size, the offset in the value.
    pub const PARAMETER: u32 = 17;
    /// An offset, and each thread's bytes.
    pub const SCRATCH: u32 = 18;
    /// Whether there is a header, and then each local id.
    pub const THREAD_PAYLOAD: u32 = 22;
    /// The required group size, the SIMD width, the sub-groups, whether there is a barrier.
    pub const ENVIRONMENT: u32 = 23;
    pub const SHARED_BYTES: u32 = 25;
    /// The argument, its surface, the offset of its address in the shared data, the size of that.
    pub const GLOBAL: u32 = 30;
    pub const CONSTANT: u32 = 31;
    /// As a buffer without the argument, and then each work-item's bytes.
    pub const PRIVATE: u32 = 38;
    /// As a buffer.
    pub const PROGRAM_CONSTANTS: u32 = 44;
    /// Of the program: an index, and the size of the bytes that follow.
    pub(super) const CONSTANT_DATA: u32 = 42;
}

pub struct IntelKernel {
    pub code: Vec<u8>,
    pub dynamic_heap: Vec<u8>,
    pub surface_heap: Vec<u8>,
    pub constants: Vec<u8>,
    tokens: Vec<(u32, Vec<u32>)>,
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: u32) -> Result<&'a [u8]> {
        Ok(self.0.split_off(..count as usize).ok_or("the binary is cut short")?)
    }

    fn dwords<const N: usize>(&mut self) -> Result<[u32; N]> {
        Ok(dwords(self.bytes(4 * N as u32)?).as_slice().try_into()?)
    }

    /// The next token's kind and contents.
    fn token(&mut self) -> Result<(u32, Vec<u32>)> {
        let [kind, size] = self.dwords()?;
        Ok((kind, dwords(self.bytes(size.saturating_sub(8))?)))
    }
}

fn dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
}

impl IntelKernel {
    /// The first kernel of what `ocloc compile -gen_file` writes.
    pub fn parse(binary: &[u8]) -> Result<Self> {
        let mut binary = Reader(binary);
        let [magic, _version, _device, _pointer_size, _kernels, _stepping, tokens_size] = binary.dwords()?;
        if magic.to_be_bytes() != *b"INTC" {
            return Err("it is not Intel's device binary".into());
        }
        let (mut list, mut constants) = (Reader(binary.bytes(tokens_size)?), Vec::new());
        while !list.0.is_empty() {
            match list.token()? {
                (token::CONSTANT_DATA, contents) => constants = list.bytes(contents[1])?.to_vec(),
                (kind, _) => return Err(format!("the program has a token of the unknown kind {kind}").into()),
            }
        }
        let [_, _, _, name, tokens_size, code, general, dynamic, surface, _] = binary.dwords()?;
        let [_, code, _, dynamic_heap, surface_heap, list] =
            [name, code, general, dynamic, surface, tokens_size].map(|size| binary.bytes(size).map(<[u8]>::to_vec));
        let (list, mut tokens) = (list?, Vec::new());
        let mut list = Reader(&list);
        while !list.0.is_empty() {
            tokens.push(list.token()?);
        }
        Ok(Self { code: code?, dynamic_heap: dynamic_heap?, surface_heap: surface_heap?, constants, tokens })
    }

    pub fn tokens(&self, kind: u32) -> impl Iterator<Item = &[u32]> {
        self.tokens.iter().filter(move |token| token.0 == kind).map(|token| token.1.as_slice())
    }

    /// A dword of the first token of a kind, or 0 if there is none.
    pub fn value(&self, kind: u32, dword: usize) -> u32 {
        self.tokens(kind).next().map_or(0, |contents| contents[dword])
    }
}
