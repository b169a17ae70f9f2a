// SPDX-License-Identifier: GPL-2.0
#include "tenant.h"

MODULE_LICENSE("GPL");
