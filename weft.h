// All of weft but TLS, HTTP and the simulator.
#pragma once

#include <weft/core/async_generator.h>
#include <weft/core/attempt.h>
#include <weft/core/generator.h>
#include <weft/core/greenlet.h>
#include <weft/core/greenlet_generator.h>
#include <weft/core/pipeline.h>
#include <weft/core/task.h>
#include <weft/io/address.h>
#include <weft/io/runtime.h>
#include <weft/io/tcp_listener.h>
#include <weft/io/tcp_stream.h>
#include <weft/sched/blocking.h>
#include <weft/sched/finally.h>
#include <weft/sched/go.h>
#include <weft/sched/scope.h>
#include <weft/sched/shield.h>
#include <weft/sched/sleep.h>
#include <weft/sched/stats.h>
#include <weft/sched/ticker.h>
#include <weft/sched/timeout.h>
#include <weft/sched/wait.h>
#include <weft/sched/waiter.h>
#include <weft/sched/when_all.h>
#include <weft/sched/yield.h>
