# Defines the target manticore_fftw: FFTW in both precisions, from the system or else from source.
option(MANTICORE_FETCH_FFTW "Build FFTW from source even if the system has it" OFF)
set(MANTICORE_FFTW_URL "https://www.fftw.org/fftw-3.3.10.tar.gz"
    CACHE STRING "Where FFTW's source archive is: a URL or a local file")

add_library(manticore_fftw INTERFACE)
set(fftw_hints ENV FFTW_ROOT ENV CONDA_PREFIX)
find_path(FFTW_INCLUDE_DIR fftw3.h HINTS ${fftw_hints} PATH_SUFFIXES include)
find_library(FFTW_DOUBLE fftw3 HINTS ${fftw_hints} PATH_SUFFIXES lib lib64)
find_library(FFTW_SINGLE fftw3f HINTS ${fftw_hints} PATH_SUFFIXES lib lib64)

if(FFTW_INCLUDE_DIR AND FFTW_DOUBLE AND FFTW_SINGLE AND NOT MANTICORE_FETCH_FFTW)
  message(STATUS "FFTW: using ${FFTW_SINGLE}")
  target_include_directories(manticore_fftw SYSTEM INTERFACE ${FFTW_INCLUDE_DIR})
  target_link_libraries(manticore_fftw INTERFACE ${FFTW_DOUBLE} ${FFTW_SINGLE})
  return()
endif()

message(STATUS "FFTW: building from ${MANTICORE_FFTW_URL}")
include(ExternalProject)
set(fftw_prefix ${CMAKE_BINARY_DIR}/fftw)
file(MAKE_DIRECTORY ${fftw_prefix}/include)
target_include_directories(manticore_fftw SYSTEM INTERFACE ${fftw_prefix}/include)
if(MANTICORE_X86)
  # FFTW picks among these at run time. With AVX2 as well, its estimates pick code for 128-bit
  # registers, which takes 40% longer.
  set(fftw_simd --enable-sse2 --enable-avx)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(fftw_simd --enable-neon)
endif()
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)

# The two installs share a header, so they run one after the other.
set(previous "")
foreach(library fftw3 fftw3f)
  set(archive ${fftw_prefix}/lib/lib${library}.a)
  ExternalProject_Add(
    ${library}_source
    URL ${MANTICORE_FFTW_URL}
    URL_HASH SHA256=56c932549852cddcfafdab3820b0200c7742675be92179e59e6215b340e26467
    DOWNLOAD_EXTRACT_TIMESTAMP ON
    DEPENDS ${previous}
    CONFIGURE_COMMAND <SOURCE_DIR>/configure --prefix=${fftw_prefix} --libdir=${fftw_prefix}/lib
                      --with-pic --disable-fortran --disable-doc ${fftw_simd}
                      --enable-float=$<IF:$<STREQUAL:${library},fftw3f>,yes,no>
    BUILD_COMMAND make -j${cores}
    INSTALL_COMMAND make install
    BUILD_BYPRODUCTS ${archive})
  add_dependencies(manticore_fftw ${library}_source)
  target_link_libraries(manticore_fftw INTERFACE ${archive})
  set(previous ${library}_source)
endforeach()
