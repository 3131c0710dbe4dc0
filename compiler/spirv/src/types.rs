//! Types. They print as LLVM's, and have the layout that OpenCL C gives them.

use crate::image::Image;
use crate::{Id, Operands, Result, Translator, UNSUPPORTED, listed};
use spirv::{Decoration, Op, StorageClass};
use std::fmt::{self, Display, Write};
use std::rc::Rc;

pub type Ty = Rc<Type>;

/// SPIR's address spaces.
pub const PRIVATE: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const CONSTANT: u32 = 2;
pub const LOCAL: u32 = 3;
pub const GENERIC: u32 = 4;

pub enum Type {
    Void,
    /// A boolean has one bit.
    Int(u32),
    Float(u32),
    Vector(Ty, u32),
    Array(Ty, u64),
    Struct(Struct),
    /// An address space, and the id of the pointee, which may be declared later.
    Pointer(u32, Id),
    Function(Ty, Vec<Ty>),
    /// With a sampler or without.
    Image(Image),
    Sampler,
    Event,
    Opaque,
}

pub struct Struct {
    id: Id,
    pub members: Vec<Ty>,
    pub is_packed: bool,
    size: u64,
    alignment: u64,
}

pub fn void() -> Ty {
    Rc::new(Type::Void)
}

pub fn int(bits: u32) -> Ty {
    Rc::new(Type::Int(bits))
}

pub fn vector(element: Ty, lanes: u32) -> Ty {
    if lanes == 1 { element } else { Rc::new(Type::Vector(element, lanes)) }
}

fn space(class: u32) -> Result<u32> {
    Ok(match StorageClass::from_u32(class) {
        // Each function has its own copy of the built-in variables.
        Some(StorageClass::Function | StorageClass::Input) => PRIVATE,
        Some(StorageClass::CrossWorkgroup) => GLOBAL,
        Some(StorageClass::UniformConstant) => CONSTANT,
        Some(StorageClass::Workgroup) => LOCAL,
        Some(StorageClass::Generic) => GENERIC,
        _ => return Err(format!("the device has no storage class {class}")),
    })
}

impl Type {
    pub fn lanes(&self) -> u32 {
        if let Self::Vector(_, lanes) = *self { lanes } else { 1 }
    }

    pub fn scalar(self: &Rc<Self>) -> &Ty {
        if let Self::Vector(element, _) = &**self { element } else { self }
    }

    /// Of a number or a vector's element; otherwise 0.
    pub fn bits(&self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => *bits,
            Self::Vector(element, _) => element.bits(),
            _ => 0,
        }
    }

    pub fn is_float(self: &Ty) -> bool {
        matches!(**self.scalar(), Self::Float(_))
    }

    /// Integers of the same shape.
    pub fn ints(&self, bits: u32) -> Ty {
        vector(int(bits), self.lanes())
    }

    pub fn space(&self) -> Option<u32> {
        if let Self::Pointer(space, _) = *self { Some(space) } else { None }
    }

    /// A pointer to the same type.
    pub fn in_space(self: &Ty, space: u32) -> Ty {
        if let Self::Pointer(_, pointee) = **self { Rc::new(Self::Pointer(space, pointee)) } else { self.clone() }
    }

    /// Equal, but for the address space, in which a built-in variable differs from its declaration.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other || (self.space() == Some(PRIVATE) && other.space().is_some())
    }

    /// The number of a composite's parts.
    pub fn length(&self) -> u64 {
        match self {
            Self::Vector(_, lanes) => (*lanes).into(),
            Self::Array(_, length) => *length,
            Self::Struct(structure) => structure.members.len() as u64,
            _ => 0,
        }
    }

    pub fn part(&self, index: u64) -> Result<Ty> {
        match self {
            Self::Vector(element, _) | Self::Array(element, _) => Ok(element.clone()),
            Self::Struct(structure) if index < self.length() => Ok(structure.members[index as usize].clone()),
            _ => Err(format!("{self} has no part {index}")),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits.div_ceil(8).into(),
            Self::Vector(element, lanes) => (element.bits() * lanes).div_ceil(8).next_power_of_two().into(),
            Self::Array(element, length) => element.size().saturating_mul(*length),
            Self::Struct(structure) => structure.size,
            _ => 8,
        }
    }

    pub fn alignment(&self) -> u64 {
        match self {
            Self::Array(element, _) => element.alignment(),
            Self::Struct(structure) => structure.alignment,
            _ => self.size(),
        }
    }

    /// The name of a number or a vector in OpenCL C.
    pub fn c_name(self: &Ty, signed: bool) -> String {
        let (sign, scalar) = match **self.scalar() {
            Self::Float(bits) => ("", ["half", "float", "double"][bits.ilog2() as usize - 4]),
            Self::Int(bits @ 8..) => {
                (if signed { "" } else { "u" }, ["char", "short", "int", "long"][bits.ilog2().min(6) as usize - 3])
            }
            _ => ("", "void"),
        };
        if self.lanes() > 1 { format!("{sign}{scalar}{}", self.lanes()) } else { format!("{sign}{scalar}") }
    }
}

/// Types are equal if they are the same in LLVM.
impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        use Type::*;
        match (self, other) {
            (Int(a), Int(b)) | (Float(a), Float(b)) | (Pointer(a, _), Pointer(b, _)) => a == b,
            (Vector(a, _), Vector(b, _)) | (Array(a, _), Array(b, _)) => self.length() == other.length() && a == b,
            (Struct(a), Struct(b)) => a.id == b.id,
            (Image(a), Image(b)) => a == b,
            _ => matches!((self, other), (Void, Void) | (Sampler, Sampler) | (Event, Event) | (Opaque, Opaque)),
        }
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void | Self::Function(..) => out.write_str("void"),
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float(16) => out.write_str("half"),
            Self::Float(32) => out.write_str("float"),
            Self::Float(_) => out.write_str("double"),
            Self::Vector(element, lanes) => write!(out, "<{lanes} x {element}>"),
            Self::Array(element, length) => write!(out, "[{length} x {element}]"),
            Self::Struct(structure) => write!(out, "%struct.{}", structure.id),
            Self::Pointer(space, _) => write!(out, "ptr addrspace({space})"),
            Self::Image(image) => image.fmt(out),
            Self::Sampler => out.write_str("target(\"spirv.Sampler\")"),
            Self::Event => out.write_str("target(\"spirv.Event\")"),
            Self::Opaque => out.write_str("i8"),
        }
    }
}

impl Translator {
    pub(crate) fn declare_type(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        let id = operands.word()?;
        let types = |ids: &[Id]| ids.iter().map(|&id| self.ty(id)).collect::<Result<Vec<_>>>();
        let ty = match (op, operands.0) {
            (Op::TypeVoid, _) => Type::Void,
            (Op::TypeBool, _) => Type::Int(1),
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => Type::Int(bits),
            (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => Type::Float(bits),
            (Op::TypeVector, &[element, lanes @ (2 | 3 | 4 | 8 | 16)]) => Type::Vector(self.ty(element)?, lanes),
            (Op::TypeArray, &[element, length]) => {
                Type::Array(self.ty(element)?, self.value(length)?.known().ok_or("the length is no integer")?)
            }
            (Op::TypeStruct, members) => Type::Struct(self.structure_type(id, types(members)?)),
            (Op::TypePointer, &[class, pointee]) => Type::Pointer(space(class)?, pointee),
            (Op::TypeForwardPointer, &[class]) => Type::Pointer(space(class)?, 0),
            (Op::TypeFunction, [result, parameters @ ..]) => Type::Function(self.ty(*result)?, types(parameters)?),
            (Op::TypeImage, [_, shape @ ..]) => Type::Image(Image::new(shape)?),
            (Op::TypeSampledImage, &[image]) if let Type::Image(image) = *self.ty(image)? => Type::Image(image),
            (Op::TypeSampler, _) => Type::Sampler,
            (Op::TypeEvent, _) => Type::Event,
            (Op::TypeOpaque, _) => Type::Opaque,
            _ => return Err(UNSUPPORTED.into()),
        };
        if ty.size() > 1 << 48 {
            return Err("the type is larger than any memory".into());
        }
        match self.types.insert(id, Rc::new(ty)).as_deref() {
            None | Some(Type::Pointer(_, 0)) => Ok(()),
            Some(_) => Err(format!("%{id} is defined twice")),
        }
    }

    fn structure_type(&mut self, id: Id, members: Vec<Ty>) -> Struct {
        let is_packed = self.header.has(id, Decoration::CPacked);
        let alignment_of = |member: &Ty| if is_packed { 1 } else { member.alignment() };
        let end = members.iter().fold(0u64, |end, member| end.next_multiple_of(alignment_of(member)) + member.size());
        let alignment = members.iter().map(alignment_of).max().unwrap_or(1);
        let (open, close) = if is_packed { ("<{", "}>") } else { ("{", "}") };
        _ = writeln!(self.structs, "%struct.{id} = type {open}{}{close} ; {}", listed(&members), self.place);
        Struct { id, members, is_packed, size: end.next_multiple_of(alignment), alignment }
    }

    pub(crate) fn pointee(&self, pointer: &Type) -> Result<Ty> {
        if let Type::Pointer(_, pointee) = *pointer {
            self.ty(pointee)
        } else {
            Err(format!("{pointer} is no pointer"))
        }
    }
}
