// Shorthands for the Signature at the start of a row, in the tables of intrinsics.
#ifndef TUNE_TARGET_SIGNATURE_ROWS_H
#define TUNE_TARGET_SIGNATURE_ROWS_H

// clang-format off
#define UNARY(name, T, lanes) {name, TYPE_##T, lanes, 1, {TYPE_##T}}
#define BINARY(name, T, lanes) {name, TYPE_##T, lanes, 2, {TYPE_##T, TYPE_##T}}
#define TERNARY(name, T, lanes) {name, TYPE_##T, lanes, 3, {TYPE_##T, TYPE_##T, TYPE_##T}}
#define CONVERT(name, FROM, TO, lanes) {name, TYPE_##TO, lanes, 1, {TYPE_##FROM}}
#define CAST(FROM, TO, lanes) CONVERT("cast", FROM, TO, lanes)
// clang-format on

#endif
