description: Huawei Ascend NPUs.
run:
  devices: ["/dev/davinci[0-9]*", /dev/davinci_manager, /dev/devmm_svm, /dev/hisi_hdc]
  mounts:
    - /usr/local/dcmi
    - /usr/local/bin/npu-smi
    - /usr/local/Ascend/driver/lib64
    - /usr/local/Ascend/driver/version.info
    - /etc/ascend_install.info
  alternatives: {/usr/local/bin/npu-smi: [/usr/local/sbin/npu-smi]}
  optional_mounts: [/etc/hccn.conf, /usr/local/Ascend/driver/tools/hccn_tool]
  shm_size: 1g
torch: {companion: torch_npu, device: npu, backend: hccl}
version_order: cann
toolkit:
  name: CANN
  folders: [/usr/local/Ascend]
  python: [tbe, te]
  version:
    - {file: $ASCEND_HOME_PATH/*-linux/ascend_toolkit_install.info, pattern: '^version=(\S+)'}
    - {file: /usr/local/Ascend/ascend-toolkit/latest/*-linux/ascend_toolkit_install.info, pattern: '^version=(\S+)'}
  # The torch_npu releases that the vendor recommends for each CANN, in COMPATIBILITY.en.md of Ascend/pytorch.
  # Those that it gives for 9.1.X are under 9.1.0.
  pairs:
    9.2.0: [2.7.1.post11, 2.9.0.post9, 2.10.0.post7, 2.11.0.post3, 2.12.0.post3, 2.13.0, 2.14.0]
    9.1.0: [2.7.1.post8, 2.9.0.post6, 2.10.0.post4, 2.11.0, 2.12.0,
            2.7.1.post10, 2.9.0.post8, 2.10.0.post6, 2.11.0.post2, 2.12.0.post2]
    9.0.0: [2.7.1.post4, 2.8.0.post4, 2.9.0.post2, 2.10.0]
    8.5.0: [2.6.0.post5, 2.7.1.post2, 2.8.0.post2, 2.9.0]
    8.3.RC1: [2.1.0.post17, 2.6.0.post3, 2.7.1, 2.8.0]
    8.2.RC1: [2.1.0.post13, 2.5.1.post1, 2.6.0]
wheels: [torch-npu, vllm-ascend, triton-ascend]
driver_libraries: [libascend_hal.so*, libdcmi.so*, libdrvdsmi_host.so*]
driver_symbols: ["drv[A-Z]*", "hal[A-Z]*", dcmi_*, dsmi_*]
collective:
  name: hccl
  files: [libhccl.so*]
  folders: [$ASCEND_HOME_PATH/lib64, $ASCEND_HOME_PATH/hccl/lib64, /usr/local/Ascend/ascend-toolkit/latest/lib64]
  # HCCL has no version function. Before CANN 8.5, `Version` is an internal number and `version_dir` the public one.
  version:
    - {file: $ASCEND_HOME_PATH/share/info/hccl/version.info, pattern: '^Version=(\S+)'}
    - {file: $ASCEND_HOME_PATH/hccl/version.info, pattern: '^version_dir=(\S+)'}
    - {file: /usr/local/Ascend/ascend-toolkit/latest/share/info/hccl/version.info, pattern: '^Version=(\S+)'}
    - {file: /usr/local/Ascend/ascend-toolkit/latest/hccl/version.info, pattern: '^version_dir=(\S+)'}
signs:
  driver:
    files: [libascend_hal.so, libdcmi.so]
    folders: [/usr/local/Ascend/driver/lib64, /usr/local/Ascend/driver/lib64/driver, /usr/local/dcmi]
  no_device: [/dev/davinci, 'aclInit.*error code is 50(7000|7008|7899)', No NPUs? (is |are )?available]
