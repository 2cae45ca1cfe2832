cmake_minimum_required(VERSION 3.24)
project(manticore LANGUAGES CXX)

option(MANTICORE_DEVELOPER "Also build the C++ tests and benchmark, with warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(MANTICORE_X86 ON)
endif()

# libc++ brings LLVM's unwinder. If that came before GCC's, it would replace half of it, and the
# next exception in any library that GCC built, such as matplotlib, would crash the process.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  link_libraries(gcc_s)
endif()

include(external/FFTW.cmake)

# The core is headers only. Each instruction set gets a target, and an extension module of its own.
add_library(core_generic INTERFACE)
target_include_directories(core_generic INTERFACE cpp)
target_link_libraries(core_generic INTERFACE manticore_fftw)
target_compile_options(core_generic INTERFACE -Wall -Wextra -Wno-unknown-pragmas -fno-math-errno
                       -fopenmp-simd $<$<BOOL:${MANTICORE_DEVELOPER}>:-Werror>)
find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(core_generic INTERFACE OpenMP::OpenMP_CXX)
else()
  message(STATUS "No OpenMP: the core will use its own threads")
  find_package(Threads REQUIRED)
  target_link_libraries(core_generic INTERFACE Threads::Threads)
endif()

set(instruction_sets generic)
if(MANTICORE_X86)
  add_library(core_avx2 INTERFACE)
  target_link_libraries(core_avx2 INTERFACE core_generic)
  target_compile_options(core_avx2 INTERFACE -mavx2 -mfma)
  list(APPEND instruction_sets avx2)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(processor NO_EXTRAS cpp/bindings/processor.cpp)
  foreach(set ${instruction_sets})
    pybind11_add_module(${set} NO_EXTRAS cpp/bindings/cpu.cpp)
    target_compile_definitions(${set} PRIVATE MC_MODULE=${set})
    target_link_libraries(${set} PRIVATE core_${set})
  endforeach()
  install(TARGETS processor ${instruction_sets} DESTINATION manticore/compiled)

  include(external/CUDA.cmake)
  if(TARGET manticore_cufft)
    pybind11_add_module(cuda NO_EXTRAS cuda/module.cu)
    target_include_directories(cuda PRIVATE cpp)
    target_link_libraries(cuda PRIVATE manticore_cufft)
    target_compile_options(cuda PRIVATE --extended-lambda --expt-relaxed-constexpr
                           $<$<BOOL:${MANTICORE_DEVELOPER}>:--Werror=all-warnings>)
    set_target_properties(cuda PROPERTIES CUDA_STANDARD 20 INSTALL_RPATH "${CUFFT_RUNTIME_PATH}")
    install(TARGETS cuda DESTINATION manticore/compiled)
  endif()

  if(MANTICORE_DEVELOPER)
    pybind11_add_module(emulated_gpu NO_EXTRAS tests/cpp/emulated_gpu.cpp)
    target_link_libraries(emulated_gpu PRIVATE core_generic)
    install(TARGETS emulated_gpu DESTINATION manticore/compiled)
  endif()
endif()

if(MANTICORE_DEVELOPER)
  list(GET instruction_sets -1 fastest)
  add_executable(kernel_bench bench/speed/kernels.cpp)
  target_link_libraries(kernel_bench PRIVATE core_${fastest})

  enable_testing()
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_executable(sanitized_tests tests/cpp/main.cpp tests/cpp/fft.cpp tests/cpp/painting.cpp
                 tests/cpp/random.cpp)
  target_link_libraries(sanitized_tests PRIVATE core_${fastest} ${sanitizers})
  target_compile_options(sanitized_tests PRIVATE -O1 ${sanitizers})
  add_test(NAME sanitized_tests COMMAND sanitized_tests)
endif()
