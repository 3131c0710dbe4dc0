//! What buffers and images have in common.

use super::context::{Callback, add_destructor};
use super::queue::Order;
use super::unknown_query;
use crate::boundary::{In, Info, Ref, UserData};
use cruller_runtime::context::Context;
use cruller_runtime::memory::migration::{Claim, Maps, Migration};
use cruller_runtime::memory::residency::Use;
use cruller_runtime::memory::transfer::{Copy, Place};
use cruller_runtime::memory::{Creation, HostPointer, Memory};
use cruller_runtime::queue::Queue;
use cruller_runtime::{Result, ensure, error};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

pub fn creation(
    context: Ref<Context>,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    host: HostPointer,
) -> Result<Creation> {
    let property_list = properties.properties(CL_INVALID_PROPERTY)?;
    ensure!(property_list.len() <= 1, CL_INVALID_PROPERTY, "there is no memory property {:#x}", property_list[0]);
    Ok(Creation { context: context.share(), flags, property_list, host })
}

pub fn region_of(pointer: In<usize>) -> Result<[usize; 3]> {
    let region = triple(pointer, "the region")?;
    ensure!(!region.contains(&0), CL_INVALID_VALUE, "the region {region:?} is empty");
    Ok(region)
}

pub fn triple(pointer: In<usize>, name: &str) -> Result<[usize; 3]> {
    pointer.cast().required(name)
}

pub fn check_owner(queue: &Queue, memory: &Memory) -> Result<()> {
    queue.context.check_same(&memory.context, "memory object")
}

pub fn check_map_flags(flags: cl_map_flags) -> Result<()> {
    let is_valid = flags == CL_MAP_WRITE_INVALIDATE_REGION || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
    ensure!(is_valid, CL_INVALID_VALUE, "the map flags {flags:#x} are not valid");
    Ok(())
}

/// Enqueues a copy between the host and `place`, which is in `memory`, in the direction that `kind` implies.
pub fn transfer(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    (memory, place): (&Memory, Place),
    host: Place,
    order: Order,
) -> Result<()> {
    let reads = matches!(kind, CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT | CL_COMMAND_READ_IMAGE);
    check_owner(queue, memory)?;
    memory.check_host_access(reads, !reads)?;
    order.run(queue, kind, if reads { Copy::new(place, host)? } else { Copy::new(host, place)? })
}

/// Defines a read and a write, whose parameters are the same.
macro_rules! read_and_write {
    ($($name:ident = $kind:ident),* => |$queue:ident, $memory:ident, $($parameter:ident: $type:ty),*| $places:block) => {
        read_and_write!(@each $($name = $kind),* => ($queue, $memory, $($parameter: $type),*) $places);
    };
    (@each $($name:ident = $kind:ident),* => $parameters:tt $places:block) => {
        $(read_and_write!(@one $name = $kind => $parameters $places);)*
    };
    (@one $name:ident = $kind:ident => ($queue:ident, $memory:ident, $($parameter:ident: $type:ty),*) $places:block) => {
        pub fn $name(
            $queue: Ref<Queue>,
            $memory: Ref<Memory>,
            blocking: cl_bool,
            $($parameter: $type,)*
            order: Order,
        ) -> Result<()> {
            let (place, host) = $places;
            transfer(&$queue, $kind, (&$memory, place), host, order.blocking(blocking))
        }
    };
}
pub(super) use read_and_write;

/// Enqueues a copy between places in two memory objects.
pub fn copy(queue: &Arc<Queue>, kind: cl_command_type, ends: [(&Memory, Place); 2], order: Order) -> Result<()> {
    ends.iter().try_for_each(|(memory, _)| check_owner(queue, memory))?;
    let [(_, from), (_, to)] = ends;
    order.run(queue, kind, Copy::new(from, to)?)
}

/// Unless a discrete device has the bytes, a map only has to wait its turn.
pub fn map(
    maps: &Maps,
    queue: &Arc<Queue>,
    kind: cl_command_type,
    (memory, place): (&Memory, Place),
    flags: cl_map_flags,
    order: Order,
) -> Result<*mut c_void> {
    check_owner(queue, memory)?;
    check_map_flags(flags)?;
    memory.check_host_access(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;
    let purpose = match flags {
        CL_MAP_READ => Use::Read,
        CL_MAP_WRITE_INVALIDATE_REGION => Use::Overwrite,
        _ => Use::Write,
    };
    let claim = place.claim(purpose).expect("the place is in the memory object");
    let bytes = claim.bytes.clone();
    order.enqueue(queue, kind, Migration::to_host([claim], None))?;
    // What the host has written wins, even if a kernel has since taken the whole object.
    maps.add(bytes, if purpose != Use::Read && place.is_dense() { Use::Overwrite } else { Use::Read });
    Ok(place.address as _)
}

pub fn clEnqueueUnmapMemObject(
    queue: Ref<Queue>,
    memory: Ref<Memory>,
    mapped: *mut c_void,
    order: Order,
) -> Result<()> {
    check_owner(&queue, &memory)?;
    unmap(&memory.maps, &queue, CL_COMMAND_UNMAP_MEM_OBJECT, memory.share(), mapped.addr(), order)
}

pub fn unmap(
    maps: &Maps,
    queue: &Arc<Queue>,
    kind: cl_command_type,
    memory: Arc<Memory>,
    address: usize,
    order: Order,
) -> Result<()> {
    let (bytes, purpose) =
        maps.remove(address).ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not mapped"))?;
    let claim = (purpose != Use::Read).then(|| Claim { memory, bytes: bytes.clone(), purpose });
    order.enqueue(queue, kind, Migration::to_host(claim, None)).inspect_err(|_| maps.add(bytes, purpose))
}

pub fn migrate(
    queue: &Arc<Queue>,
    kind: cl_command_type,
    places: Vec<Place>,
    flags: cl_mem_migration_flags,
    order: Order,
) -> Result<()> {
    let unknown = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    ensure!(unknown == 0, CL_INVALID_VALUE, "unknown migration flags {unknown:#x}");
    let purpose = if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0 { Use::Read } else { Use::Overwrite };
    let (claims, to_host) = (places.iter().filter_map(|it| it.claim(purpose)), flags & CL_MIGRATE_MEM_OBJECT_HOST != 0);
    order.enqueue(queue, kind, if to_host { Migration::to_host(claims, None) } else { Migration::to_device(claims) })
}

pub fn clEnqueueMigrateMemObjects(
    queue: Ref<Queue>,
    length: cl_uint,
    list: In<cl_mem>,
    flags: cl_mem_migration_flags,
    order: Order,
) -> Result<()> {
    ensure!(length > 0, CL_INVALID_VALUE, "the list of memory objects is empty");
    let mut places = Vec::new();
    for memory in list.handles::<Ref<Memory>>(length, CL_INVALID_VALUE, "the list of memory objects")? {
        let memory = memory?;
        check_owner(&queue, &memory)?;
        places.push(Place::whole(&memory));
    }
    migrate(&queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, places, flags, order)
}

pub fn clSetMemObjectDestructorCallback(memory: Ref<Memory>, callback: Callback, data: UserData) -> Result<()> {
    add_destructor(&**memory, &memory.destructors, callback, data)
}

pub fn clGetMemObjectInfo(memory: Ref<Memory>, name: cl_mem_info) -> Result<Info> {
    Ok(match name {
        CL_MEM_TYPE => Info::of(memory.image.map_or(CL_MEM_OBJECT_BUFFER, |image| image.object_type)),
        CL_MEM_FLAGS => Info::of(memory.flags),
        CL_MEM_SIZE => Info::of(memory.size),
        CL_MEM_HOST_PTR => Info::of(if memory.flags & CL_MEM_USE_HOST_PTR != 0 { memory.address } else { 0 }),
        CL_MEM_MAP_COUNT => Info::of(memory.maps.count() as cl_uint),
        CL_MEM_REFERENCE_COUNT => Info::of(memory.references()),
        CL_MEM_CONTEXT => Info::handle(&*memory.context),
        CL_MEM_ASSOCIATED_MEMOBJECT => Info::handle(memory.parent().map(|(parent, _)| &**parent)),
        CL_MEM_OFFSET => Info::of(memory.parent().map_or(0, |(_, offset)| offset)),
        CL_MEM_USES_SVM_POINTER => Info::flag(memory.is_shared),
        CL_MEM_PROPERTIES => Info::list(&memory.property_list),
        _ => unknown_query(name)?,
    })
}
