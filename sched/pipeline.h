// Pipelines, with the stages that need the scheduler as well as those that do not.
#pragma once

#include <weft/core/pipeline.h>
#include <weft/sched/pipeline/channels.h>
#include <weft/sched/pipeline/concurrent.h>
#include <weft/sched/pipeline/finally.h>
#include <weft/sched/pipeline/parallel_map.h>
#include <weft/sched/pipeline/timing.h>
