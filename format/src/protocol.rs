//! The messages between the driver and `cruller-compiler`.
//!
//! The compiler reads requests on its standard input and answers each on its standard output, until the input
//! ends. It keeps nothing from one request for the next, so any compiler process can take any request.

use crate::code::{KernelCode, Specialization};
use crate::program::ProgramInfo;
use crate::target::Target;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::io::{self, Read, Write};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub target: Target,
    pub job: Job,
}

/// A module is LLVM bitcode: the portable part of a program binary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Job {
    /// Answered with [`Output::Module`].
    Compile {
        /// OpenCL C, or SPIR-V whose specialisation constants have their values.
        source: ByteBuf,
        /// As the application gave them; the compiler splits and checks them.
        options: ByteBuf,
        /// `clCompileProgram`'s headers: name and text.
        headers: Vec<(ByteBuf, ByteBuf)>,
        /// Where relative paths start.
        directory: ByteBuf,
        /// Whether to go on to an executable, as `clBuildProgram` does.
        link: bool,
    },
    /// Answered with [`Output::Module`]: an executable, or with `-create-library` a library.
    /// Linking an executable's module alone gives its [`ProgramInfo`] again.
    Link { modules: Vec<ByteBuf>, options: ByteBuf },
    /// Compiles a kernel of an executable's module. Without a specialisation the code takes any launch.
    Kernel { module: ByteBuf, name: String, specialization: Option<Specialization>, emit: Emit },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Emit {
    /// Answered with [`Output::Code`].
    Code,
    /// Answered with [`Output::Text`].
    Ir,
    /// Answered with [`Output::Text`].
    Assembly,
    /// Answered with an [`Output::Code`] that has nothing but [`KernelCode::worth_fixing`].
    Survey,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Warnings and errors, for the build log.
    pub log: String,
    pub result: Result<Output, Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    Module {
        module: ByteBuf,
        /// Present if the module is an executable.
        info: Option<ProgramInfo>,
        /// The files that the result depends on; `None` if it must not be cached, as when it holds `__TIME__`.
        dependencies: Option<Vec<Dependency>>,
    },
    Code(KernelCode),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    Options,
    Program,
}

/// A file that the compiler read, or looked for in vain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    /// As the compiler spelt it, so a relative path starts at the request's directory.
    pub path: ByteBuf,
    /// The BLAKE3 hash of the contents, or `None` if there was no such file.
    pub hash: Option<[u8; 32]>,
}

/// Writes a message, after its length.
pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    to.write_all(&bytes)?;
    to.flush()
}

pub fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let mut bytes = Vec::new();
    from.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
