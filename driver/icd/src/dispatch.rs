//! The table through which the loader calls us. Every entry answers.

use crate::api::{buffer::*, context::*, device::*, event::*, image::*, kernel::*, launch::*};
use crate::api::{memory::*, partition::*, platform::*, program::*, queue::*, sampler::*, svm::*};
use crate::boundary::{Absence, Absent, Creator, Enqueuer, Plain, Query, Ref};
use cruller_runtime::os::Lazy;
use cruller_runtime::{context::Context, event::Event, kernel::Kernel, memory::Memory};
use cruller_runtime::{program::Program, queue::Queue, sampler::Sampler};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_INVALID_CONTEXT, CL_INVALID_GL_OBJECT, CL_INVALID_MEM_OBJECT, CL_INVALID_OPERATION, CL_SUCCESS};
use std::ffi::{c_char, c_void};
use std::ptr;

macro_rules! absences {
    ($($name:ident: $code:expr, $feature:literal;)*) => {$(
        struct $name;

        impl Absence for $name {
            const CODE: i32 = $code;
            const FEATURE: &str = $feature;
        }
    )*};
}

absences! {
    Pipes: CL_INVALID_OPERATION, "pipes";
    PipeObjects: CL_INVALID_MEM_OBJECT, "pipes";
    DeviceQueues: CL_INVALID_OPERATION, "device queues";
    Destructors: CL_INVALID_OPERATION, "program-scope destructors";
    Changes: CL_INVALID_OPERATION, "queues whose properties can change";
    Fission: CL_INVALID_OPERATION, "cl_ext_device_fission";
    GlContexts: CL_INVALID_CONTEXT, "sharing with OpenGL";
    GlObjects: CL_INVALID_GL_OBJECT, "sharing with OpenGL";
    Sharing: CL_INVALID_OPERATION, "sharing with graphics APIs";
}

macro_rules! table {
    (
        present { $($adapter:ident: $($function:ident)*;)* }
        absent { $($feature:ident: $($refused:ident)*;)* }
        others { $($rest:tt)* }
    ) => {
        cl_icd_dispatch {
            $($($function: $function.$adapter(),)*)*
            $($($refused: Absent::absent::<$feature>(),)*)*
            $($rest)*
        }
    };
}

pub static TABLE: Lazy<cl_icd_dispatch> = Lazy::new(|| {
    table! {
        present {
            plain:
                clGetPlatformIDs clGetDeviceIDs clCreateSubDevices clRetainDevice clReleaseDevice
                clGetDeviceAndHostTimer clGetHostTimer clSetContextDestructorCallback
                clFlush clFinish clEnqueueMarker clEnqueueWaitForEvents clEnqueueBarrier
                clSetMemObjectDestructorCallback clGetSupportedImageFormats clBuildProgram clCompileProgram
                clUnloadPlatformCompiler clGetProgramInfo clCreateKernelsInProgram clSetKernelArg
                clGetKernelSubGroupInfo clGetKernelSuggestedLocalWorkSize clWaitForEvents clSetUserEventStatus
                clSetEventCallback clSetProgramSpecializationConstant clSetKernelArgSVMPointer clSetKernelExecInfo;
            creator:
                clCreateContext clCreateContextFromType clCreateCommandQueue clCreateCommandQueueWithProperties
                clCreateBuffer clCreateBufferWithProperties clCreateSubBuffer clEnqueueMapBuffer clCreateImage
                clCreateImageWithProperties clCreateImage2D clCreateImage3D clEnqueueMapImage clCreateSampler
                clCreateSamplerWithProperties clCreateProgramWithSource clCreateProgramWithBinary
                clCreateProgramWithBuiltInKernels clLinkProgram clCreateKernel clCloneKernel clCreateUserEvent
                clCreateProgramWithIL;
            query:
                clGetPlatformInfo clGetDeviceInfo clGetContextInfo clGetCommandQueueInfo clGetMemObjectInfo
                clGetImageInfo clGetSamplerInfo clGetProgramBuildInfo clGetKernelInfo clGetKernelArgInfo
                clGetKernelWorkGroupInfo clGetEventInfo clGetEventProfilingInfo;
            enqueuer:
                clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList clEnqueueReadBuffer clEnqueueWriteBuffer
                clEnqueueCopyBuffer clEnqueueFillBuffer clEnqueueReadBufferRect clEnqueueWriteBufferRect
                clEnqueueCopyBufferRect clEnqueueUnmapMemObject clEnqueueMigrateMemObjects clEnqueueReadImage
                clEnqueueWriteImage clEnqueueCopyImage clEnqueueFillImage clEnqueueCopyImageToBuffer
                clEnqueueCopyBufferToImage clEnqueueNDRangeKernel clEnqueueTask clEnqueueNativeKernel
                clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap
                clEnqueueSVMMigrateMem;
        }
        absent {
            Pipes:
                clCreatePipe;
            PipeObjects:
                clGetPipeInfo;
            DeviceQueues:
                clSetDefaultDeviceCommandQueue;
            Destructors:
                clSetProgramReleaseCallback;
            Changes:
                clSetCommandQueueProperty;
            Fission:
                clCreateSubDevicesEXT clRetainDeviceEXT clReleaseDeviceEXT;
            GlContexts:
                clCreateFromGLBuffer clCreateFromGLTexture clCreateFromGLTexture2D clCreateFromGLTexture3D
                clCreateFromGLRenderbuffer clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects
                clCreateEventFromGLsyncKHR;
            GlObjects:
                clGetGLObjectInfo clGetGLTextureInfo;
            Sharing:
                clGetGLContextInfoKHR clCreateFromEGLImageKHR clEnqueueAcquireEGLObjectsKHR
                clEnqueueReleaseEGLObjectsKHR clCreateEventFromEGLSyncKHR clGetDeviceIDsFromD3D10KHR
                clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR clCreateFromD3D10Texture3DKHR
                clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR clGetDeviceIDsFromD3D11KHR
                clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR clCreateFromD3D11Texture3DKHR
                clEnqueueAcquireD3D11ObjectsKHR clEnqueueReleaseD3D11ObjectsKHR clGetDeviceIDsFromDX9MediaAdapterKHR
                clCreateFromDX9MediaSurfaceKHR clEnqueueAcquireDX9MediaSurfacesKHR
                clEnqueueReleaseDX9MediaSurfacesKHR;
        }
        others {
            clRetainContext: Ref::<Context>::retain.plain(),
            clReleaseContext: Ref::<Context>::release.plain(),
            clRetainCommandQueue: Ref::<Queue>::retain.plain(),
            clReleaseCommandQueue: Ref::<Queue>::release.plain(),
            clRetainMemObject: Ref::<Memory>::retain.plain(),
            clReleaseMemObject: Ref::<Memory>::release.plain(),
            clRetainSampler: Ref::<Sampler>::retain.plain(),
            clReleaseSampler: Ref::<Sampler>::release.plain(),
            clRetainProgram: Ref::<Program>::retain.plain(),
            clReleaseProgram: Ref::<Program>::release.plain(),
            clRetainKernel: Ref::<Kernel>::retain.plain(),
            clReleaseKernel: Ref::<Kernel>::release.plain(),
            clRetainEvent: Ref::<Event>::retain.plain(),
            clReleaseEvent: Ref::<Event>::release.plain(),
            clGetKernelSubGroupInfoKHR: clGetKernelSubGroupInfo.plain(),
            clGetExtensionFunctionAddress: Some(crate::function_address),
            clGetExtensionFunctionAddressForPlatform: Some(function_address_for_platform),
            clUnloadCompiler: Some(unload_compiler),
            clSVMAlloc: Some(svm_alloc),
            clSVMFree: Some(svm_free),
        }
    }
});

unsafe extern "C" fn function_address_for_platform(platform: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    if ptr::addr_eq(platform, &*PLATFORM) { unsafe { crate::function_address(name) } } else { ptr::null_mut() }
}

extern "C" fn unload_compiler() -> i32 {
    cruller_runtime::compiler::unload();
    CL_SUCCESS
}

unsafe extern "C" fn svm_alloc(context: *mut c_void, flags: u64, size: usize, alignment: u32) -> *mut c_void {
    let entry: Option<unsafe extern "C" fn(*mut c_void, u64, usize, u32, *mut i32) -> _> = clSVMAlloc.creator();
    // SAFETY: the caller's promise.
    entry.map_or(ptr::null_mut(), |entry| unsafe { entry(context, flags, size, alignment, ptr::null_mut()) })
}

unsafe extern "C" fn svm_free(context: *mut c_void, pointer: *mut c_void) {
    let entry: Option<unsafe extern "C" fn(*mut c_void, *mut c_void) -> _> = clSVMFree.plain();
    // SAFETY: the caller's promise.
    entry.map(|entry| unsafe { entry(context, pointer) });
}
