/* The release. The Makefile reads it from here. */
#ifndef SHARDPLAN_BASE_VERSION_H
#define SHARDPLAN_BASE_VERSION_H

#define SHARDPLAN_VERSION "0.1.0"

#endif
