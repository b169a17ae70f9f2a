// SPDX-License-Identifier: GPL-2.0
/* A Rust module is stamped by a C file that holds only this. */
#include <rsloader/stamp.h>
