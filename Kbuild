# SPDX-License-Identifier: GPL-2.0

obj-m := rsloader.o
rsloader-y := src/rsloader.o src/kernel/helpers.o

include $(src)/src/kernel/build/Kbuild.include
