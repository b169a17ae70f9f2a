/* SPDX-License-Identifier: GPL-2.0 */
/* What the configuration of a kernel built by gcc promises, and clang cannot keep. */
#include <linux/kconfig.h>

#undef CONFIG_CC_HAS_NAMED_AS
#undef CONFIG_USE_X86_SEG_SUPPORT
