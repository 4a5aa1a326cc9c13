// All of weft but TLS, HTTP and the simulator.
#pragma once

#include <weft/core/async_generator.h>
#include <weft/core/attempt.h>
#include <weft/core/generator.h>
#include <weft/core/greenlet.h>
#include <weft/core/greenlet_generator.h>
#include <weft/core/pipeline.h>
#include <weft/core/task.h>
