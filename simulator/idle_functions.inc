// The functions that give nothing back, or nothing that anyone looks into. Any function that is defined nowhere in the
// simulator is the real library's own, and reports that there is no usable driver.

// Each makes an object that needs no state.
[[gnu::alias("matchstick_create")]] int __cudaGetKernel(), cublasLtMatmulDescCreate(), cublasLtMatmulPreferenceCreate(),
    cublasLtMatrixLayoutCreate(), cudaDeviceGetDefaultMemPool(), cudaEventCreate(), cudaEventCreateWithFlags(),
    cudaGetSymbolAddress(), cudaLibraryGetKernel(), cudaLibraryLoadData(), cudaStreamCreate(),
    cudaStreamCreateWithFlags(), cudaStreamCreateWithPriority(), cudaUserObjectCreate(),
    cudnnCreateActivationDescriptor(), cudnnCreateCTCLossDescriptor(), cudnnCreateConvolutionDescriptor(),
    cudnnCreateDropoutDescriptor(), cudnnCreateFilterDescriptor(), cudnnCreatePoolingDescriptor(),
    cudnnCreateSpatialTransformerDescriptor(), cudnnCreateTensorDescriptor();

// Each waits for the device, and so shows a fault.
[[gnu::alias("matchstick_wait")]] int cuCtxSynchronize(), cuStreamSynchronize(), cudaDeviceSynchronize(),
    cudaEventSynchronize();

// Each launches one of PyTorch's own kernels.
[[gnu::alias("matchstick_launch")]] int __cudaLaunchKernel(), cudaLaunchCooperativeKernel(), cudaLaunchKernel(),
    cudaLaunchKernelExC();

// Each fails only after a fault.
[[gnu::alias("matchstick_check")]] int cuCtxSetLimit(), cuFuncSetCacheConfig(), cuLinkAddData_v2(), cuLinkComplete(),
    cuLinkCreate_v2(), cuMemMap(), cuMemSetAccess(), cuMemUnmap(), cuMemsetD32Async(), cuPointerGetAttributes(),
    cuStreamWriteValue32(), cuTensorMapEncodeIm2col(), cuTensorMapEncodeTiled(), cudaDeviceEnablePeerAccess(),
    cudaEventQuery(), cudaEventRecord(), cudaEventRecordWithFlags(), cudaFuncSetAttribute(),
    cudaGraphRetainUserObject(), cudaHostRegister(), cudaHostUnregister(), cudaKernelSetAttributeForDevice(),
    cudaMemPoolSetAccess(), cudaMemPoolSetAttribute(), cudaMemPoolTrimTo(), cudaMemcpy2DAsync(), cudaMemcpyPeerAsync(),
    cudaMemcpyToSymbol(), cudaProfilerStart(), cudaProfilerStop(), cudaStreamQuery(), cudaStreamWaitEvent(),
    cudaThreadExchangeStreamCaptureMode();

// Each always succeeds. Of the rest of BLAS, only what PyTorch calls itself is here.
[[gnu::alias("matchstick_succeed")]] int __cudaPopCallConfiguration(), __cudaPushCallConfiguration(),
    cuLogsRegisterCallback(), cuLogsUnregisterCallback(), cublasCdotc_v2(), cublasCdotu_v2(), cublasCgelsBatched(),
    cublasCgemmBatched(), cublasCgemmStridedBatched(), cublasCgemm_v2(), cublasCgemv_v2(), cublasCgeqrfBatched(),
    cublasCgetrfBatched(), cublasCgetrsBatched(), cublasCtrsmBatched(), cublasCtrsm_v2(), cublasDdot_v2(),
    cublasDestroy_v2(), cublasDgelsBatched(), cublasDgemmBatched(), cublasDgemmStridedBatched(), cublasDgemm_v2(),
    cublasDgemv_v2(), cublasDgeqrfBatched(), cublasDgetrfBatched(), cublasDgetrsBatched(), cublasDotEx(),
    cublasDtrsmBatched(), cublasDtrsm_v2(), cublasGemmEx(), cublasGemmStridedBatchedEx(), cublasLtMatmul(),
    cublasLtMatmulAlgoConfigSetAttribute(), cublasLtMatmulDescDestroy(), cublasLtMatmulDescSetAttribute(),
    cublasLtMatmulPreferenceDestroy(), cublasLtMatmulPreferenceSetAttribute(), cublasLtMatrixLayoutDestroy(),
    cublasLtMatrixLayoutSetAttribute(), cublasSdot_v2(), cublasSetMathMode(), cublasSetPointerMode_v2(),
    cublasSetSmCountTarget(), cublasSetStream_v2(), cublasSetWorkspace_v2(), cublasSgelsBatched(), cublasSgemmBatched(),
    cublasSgemmEx(), cublasSgemmStridedBatched(), cublasSgemm_v2(), cublasSgemv_v2(), cublasSgeqrfBatched(),
    cublasSgetrfBatched(), cublasSgetrsBatched(), cublasStrsmBatched(), cublasStrsm_v2(), cublasZdotc_v2(),
    cublasZdotu_v2(), cublasZgelsBatched(), cublasZgemmBatched(), cublasZgemmStridedBatched(), cublasZgemm_v2(),
    cublasZgemv_v2(), cublasZgeqrfBatched(), cublasZgetrfBatched(), cublasZgetrsBatched(), cublasZtrsmBatched(),
    cublasZtrsm_v2(), cudaEventDestroy(), cudaGraphDestroy(), cudaGraphExecDestroy(), cudaLibraryUnload(),
    cudaStreamDestroy(), cudaUserObjectRelease(), cudnnBackendDestroyDescriptor(), cufftCreate(), cufftDestroy(),
    cufftSetAutoAllocation(), cufftSetStream(), cufftSetWorkArea(), cufftXtExec(), cudnnBackendExecute(),
    cudnnBackendFinalize(), cudnnBackendSetAttribute(), cudnnBatchNormalizationBackwardEx(),
    cudnnBatchNormalizationForwardInference(), cudnnBatchNormalizationForwardTrainingEx(), cudnnDestroy(),
    cudnnDestroyActivationDescriptor(), cudnnDestroyCTCLossDescriptor(), cudnnDestroyConvolutionDescriptor(),
    cudnnDestroyDropoutDescriptor(), cudnnDestroyFilterDescriptor(), cudnnDestroySpatialTransformerDescriptor(),
    cudnnDestroyTensorDescriptor(), cudnnSetActivationDescriptor(), cudnnSetConvolutionGroupCount(),
    cudnnSetConvolutionMathType(), cudnnSetConvolutionNdDescriptor(), cudnnSetFilterNdDescriptor(),
    cudnnSetSpatialTransformerNdDescriptor(), cudnnSetStream(), cudnnSetTensorNdDescriptor(),
    cudnnSpatialTfGridGeneratorBackward(), cudnnSpatialTfGridGeneratorForward(), cudnnSpatialTfSamplerBackward(),
    cudnnSpatialTfSamplerForward(), ncclAllReduce(), ncclAlltoAll(), ncclBcast(), ncclBroadcast(),
    ncclCommAbort(), ncclCommDeregister(), ncclCommDestroy(), ncclCommFinalize(), ncclCommRegister(), ncclGather(),
    ncclGetUniqueId(), ncclGroupEnd(), ncclGroupStart(), ncclRecv(), ncclRedOpCreatePreMulSum(), ncclRedOpDestroy(),
    ncclReduce(), ncclReduceScatter(), ncclSend();
