/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM tables

#if !defined(TABLES_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define TABLES_TRACE_H

#include <linux/tracepoint.h>

#ifndef TABLES_PARITY
#define TABLES_PARITY
enum { TABLES_EVEN, TABLES_ODD };
#endif

TRACE_DEFINE_ENUM(TABLES_EVEN);
TRACE_DEFINE_ENUM(TABLES_ODD);

TRACE_EVENT(tables_sum,
	TP_PROTO(int sum),
	TP_ARGS(sum),
	TP_STRUCT__entry(__field(int, sum)),
	TP_fast_assign(__entry->sum = sum;),
	TP_printk("sum=%d %s", __entry->sum,
		  __print_symbolic(__entry->sum & 1, { TABLES_EVEN, "even" }, { TABLES_ODD, "odd" }))
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE tables_trace
#include <trace/define_trace.h>
