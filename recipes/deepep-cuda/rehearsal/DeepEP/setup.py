"""A miniature with the anchors of DeepEP's setup.py. It builds one C extension against the NCCL wheel.

Where there is a CUDA toolkit, it adds a kernel and links the driver's stub, as DeepEP does.
"""

import importlib.util
import os
import pathlib
import subprocess

import setuptools
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

CUDA = '/usr/local/cuda'

find_pkgs_spec = importlib.util.spec_from_file_location('find_pkgs', 'deep_ep/utils/find_pkgs.py')
find_pkgs = importlib.util.module_from_spec(find_pkgs_spec)
find_pkgs_spec.loader.exec_module(find_pkgs)


class BuildExtension(build_ext):
    def build_extension(self, extension):
        if os.path.isdir(CUDA):
            arch = 'sm_' + os.environ['TORCH_CUDA_ARCH_LIST'].replace('.', '')
            nvcc = [f'{CUDA}/bin/nvcc', f'-arch={arch}', '-Xcompiler=-fPIC']
            subprocess.run([*nvcc, '-c', 'csrc/kernel.cu', '-o', 'kernel.o'], check=True)
            extension.extra_objects += ['kernel.o']
            extension.extra_link_args += [f'-L{CUDA}/lib64', '-lcudart', '-lstdc++', '-lcuda']
        super().build_extension(extension)


class CustomBuildPy(build_py):
    def run(self):
        self.generate_default_envs()
        super().run()

    def generate_default_envs(self):
        code = 'persistent_envs = {}\n'

        # Create temporary build directory
        folder = pathlib.Path(self.build_lib, 'deep_ep')
        folder.mkdir(parents=True, exist_ok=True)
        (folder / 'envs.py').write_text(code)


extension = setuptools.Extension(
    'deep_ep._C',
    ['csrc/extension.c'],
    extra_link_args=['-l:libnccl.so.2', f'-Wl,-rpath,{find_pkgs.find_nccl_root()}/lib'],
)
setuptools.setup(
    name='deep_ep',
    version='0.0.0+rehearsal',
    packages=['deep_ep', 'deep_ep.utils'],
    ext_modules=[extension],
    cmdclass={'build_ext': BuildExtension, 'build_py': CustomBuildPy},
)
