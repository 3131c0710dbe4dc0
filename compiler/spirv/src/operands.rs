//! Reads an instruction's operands in turn.

use crate::Result;

#[derive(Clone, Copy)]
pub struct Operands<'a>(pub &'a [u32]);

impl<'a> Operands<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u32]> {
        self.0.split_off(..count).ok_or_else(|| "an operand is missing".into())
    }

    pub fn word(&mut self) -> Result<u32> {
        Ok(self.take(1)?[0])
    }

    pub fn optional(&mut self) -> Option<u32> {
        self.0.split_off_first().copied()
    }

    /// A literal of a type with so many bits.
    pub fn number(&mut self, bits: u32) -> Result<u64> {
        let words = self.take(if bits > 32 { 2 } else { 1 })?;
        Ok(words.iter().rfold(0, |number, &word| number << 32 | u64::from(word)) & u64::MAX >> (64 - bits.clamp(1, 64)))
    }

    pub fn string(&mut self) -> Result<String> {
        let bytes: Vec<_> = self.0.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
        self.take(bytes.len() / 4 + 1)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
