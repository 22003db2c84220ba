// Marks the functions of a library that Python loads.
#ifndef FUSEGEN_EXPORT_H_
#define FUSEGEN_EXPORT_H_

#ifdef _WIN32
#define FUSEGEN_EXPORT extern "C" __declspec(dllexport)
#else
#define FUSEGEN_EXPORT extern "C" __attribute__((visibility("default")))
#endif

#endif
