/* The major versions of cuBLAS that we know, newest first. exports.map has nodes for each. */
#pragma once

#define FOR_EACH_MAJOR(Y, ...) Y(13, __VA_ARGS__) Y(12, __VA_ARGS__) Y(11, __VA_ARGS__)
enum { NEWEST_MAJOR = 13, MAJORS = 3 };

#define SONAME(major, library) library ".so." #major,
