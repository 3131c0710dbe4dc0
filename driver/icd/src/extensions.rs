//! The functions of extensions, which applications ask for by name.

use crate::api::{buffer::*, command_buffer::*, image::*, launch::*, queue::*, svm::*, usm::*};
use crate::boundary::{Creator, Enqueuer, Plain, Query, Recorder, Ref};
use crate::dispatch::TABLE;
use cruller_runtime::command_buffer::CommandBuffer;
use std::ffi::{CStr, c_void};

/// The address of an extension's function, or null.
pub fn function(name: &CStr) -> *mut c_void {
    /// The name of a function's type, without its `_t`, is the function's.
    macro_rules! functions {
        ($($type:ident = $entry:expr;)*) => {
            match name.to_str().unwrap_or_default() {
                // Loaders ask for the second before they trust the table.
                "clIcdGetPlatformIDsKHR" => TABLE.clGetPlatformIDs.map(|function| function as *mut c_void),
                "clGetPlatformInfo" => TABLE.clGetPlatformInfo.map(|function| function as *mut c_void),
                $(name if stringify!($type).strip_suffix("_t") == Some(name) => {
                    let entry: opencl_sys::$type = $entry;
                    entry.map(|function| function as *mut c_void)
                })*
                _ => None,
            }
        };
    }
    let address = functions! {
        clCreateCommandQueueWithPropertiesKHR_t = TABLE.clCreateCommandQueueWithProperties;
        clCreateProgramWithILKHR_t = TABLE.clCreateProgramWithIL;
        clGetKernelSubGroupInfoKHR_t = TABLE.clGetKernelSubGroupInfo;
        clGetKernelSuggestedLocalWorkSizeKHR_t = TABLE.clGetKernelSuggestedLocalWorkSize;

        clCreateCommandBufferKHR_t = clCreateCommandBufferKHR.creator();
        clRetainCommandBufferKHR_t = Ref::<CommandBuffer>::retain.plain();
        clReleaseCommandBufferKHR_t = Ref::<CommandBuffer>::release.plain();
        clFinalizeCommandBufferKHR_t = clFinalizeCommandBufferKHR.plain();
        clEnqueueCommandBufferKHR_t = clEnqueueCommandBufferKHR.enqueuer();
        clGetCommandBufferInfoKHR_t = clGetCommandBufferInfoKHR.query();
        clCommandBarrierWithWaitListKHR_t = clEnqueueBarrierWithWaitList.recorder();
        clCommandCopyBufferKHR_t = clEnqueueCopyBuffer.recorder();
        clCommandCopyBufferRectKHR_t = clEnqueueCopyBufferRect.recorder();
        clCommandCopyBufferToImageKHR_t = clEnqueueCopyBufferToImage.recorder();
        clCommandCopyImageKHR_t = clEnqueueCopyImage.recorder();
        clCommandCopyImageToBufferKHR_t = clEnqueueCopyImageToBuffer.recorder();
        clCommandFillBufferKHR_t = clEnqueueFillBuffer.recorder();
        clCommandFillImageKHR_t = clEnqueueFillImage.recorder();
        clCommandNDRangeKernelKHR_t = clEnqueueNDRangeKernel.recorder();
        clCommandSVMMemcpyKHR_t = clCommandSVMMemcpyKHR.recorder();
        clCommandSVMMemFillKHR_t = clEnqueueSVMMemFill.recorder();

        clHostMemAllocINTEL_t = clHostMemAllocINTEL.creator();
        clDeviceMemAllocINTEL_t = clDeviceMemAllocINTEL.creator();
        clSharedMemAllocINTEL_t = clSharedMemAllocINTEL.creator();
        clMemFreeINTEL_t = clSVMFree.plain();
        clMemBlockingFreeINTEL_t = clMemBlockingFreeINTEL.plain();
        clGetMemAllocInfoINTEL_t = clGetMemAllocInfoINTEL.query();
        clSetKernelArgMemPointerINTEL_t = clSetKernelArgSVMPointer.plain();
        clEnqueueMemFillINTEL_t = clEnqueueMemFillINTEL.enqueuer();
        clEnqueueMemsetINTEL_t = clEnqueueMemsetINTEL.enqueuer();
        clEnqueueMemcpyINTEL_t = clEnqueueMemcpyINTEL.enqueuer();
        clEnqueueMigrateMemINTEL_t = clEnqueueMigrateMemINTEL.enqueuer();
        clEnqueueMemAdviseINTEL_t = clEnqueueMemAdviseINTEL.enqueuer();
    };
    address.unwrap_or_default()
}
