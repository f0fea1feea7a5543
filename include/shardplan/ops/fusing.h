/* Which ops a runner gives no buffer. */
#ifndef SHARDPLAN_OPS_FUSING_H
#define SHARDPLAN_OPS_FUSING_H

enum fusing {
    FUSES_CLONES,    /* only what is made for each user */
    FUSES_CHEAP_OPS, /* they become part of their readers' kernels */
    FUSES_VIEWS,     /* each op is a kernel with a new buffer, unless it only changes strides */
};

#endif
