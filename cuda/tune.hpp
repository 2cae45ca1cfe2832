#pragma once
#ifndef MC_COLS1024
#define MC_COLS1024 8
#endif
#ifndef MC_COLS
#define MC_COLS 16
#endif
#ifndef MC_FFT_OCC
#define MC_FFT_OCC 2
#endif
#ifndef MC_TX
#define MC_TX 16
#endif
#ifndef MC_TY
#define MC_TY 16
#endif
#ifndef MC_TTHREADS
#define MC_TTHREADS 512
#endif
#ifndef MC_TOCC
#define MC_TOCC 3
#endif
#ifndef MC_TOCC_WIDE
#define MC_TOCC_WIDE 2
#endif
#ifndef MC_STRIP
#define MC_STRIP 8
#endif
#ifndef MC_READ
#define MC_READ 1
#endif
#ifndef MC_BLOCK
#define MC_BLOCK 32, 4, 2
#endif
#ifndef MC_NODE_OCC
#define MC_NODE_OCC 1
#endif
#include <cstdlib>
inline int tuned(const char* name, int fallback) { const char* v = std::getenv(name); return v ? std::atoi(v) : fallback; }
