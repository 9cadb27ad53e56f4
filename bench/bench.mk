# The benchmarks. Each needs a GPU. bench and bench-sweep write their results to RESULTS.

RESULTS ?= bench/results
BENCH_PYTHON ?= python3
TIMER := $(BUILD)/bench/timer
.PHONY: bench bench-sweep bench-host

# The timer makes its operands and calls with the code of the tcshim command.
BENCHMARKS += $(TIMER)
TIMER_PARTS := $(addprefix tools/,client.% operands.% request.%) \
    $(addprefix shim/,problem% driver.% loader.% rules% settings.%)

$(TIMER): bench/timer/timer.c $(filter $(addprefix $(BUILD)/,$(TIMER_PARTS)),$(TOOL_OBJECTS) $(OBJECTS)) \
    bench/bench.h | $(TOOLKIT)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -isystem $(CUDA_HOME)/include -pthread $(CFLAGS) $(LDFLAGS) -o $@ \
	    $(filter-out %.h,$^) -ldl $(LDLIBS)

# Optional columns: CUTLASS=DIR is a folder with include/cutlass, and TRITON=1 needs PyTorch.
CUTLASS_PEER := $(if $(CUTLASS),$(BUILD)/bench/cutlass_peer.so)
CUTLASS_ARCH ?= native

$(BUILD)/bench/cutlass_peer.so: bench/cutlass_peer.cu shim/problem.h kernels/types.h | $(TOOLKIT)
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -O3 -DNDEBUG --expt-relaxed-constexpr -arch=$(CUTLASS_ARCH) \
	    -I$(CUTLASS)/include -shared -Xcompiler=-fPIC -o $@ $<

RUN_BENCH = LD_LIBRARY_PATH=$${LD_LIBRARY_PATH:+$$LD_LIBRARY_PATH:}$(CUDA_HOME)/lib64 $(BENCH_PYTHON)

bench: all $(TIMER) $(CUTLASS_PEER)
	$(RUN_BENCH) bench/table.py --build $(BUILD) $(if $(CUTLASS),--cutlass) \
	    $(if $(TRITON),--triton) $(RESULTS)/table.csv
	$(BENCH_PYTHON) bench/chart.py $(RESULTS)/table.csv $(RESULTS)/chart.svg

bench-sweep: all $(TIMER)
	$(RUN_BENCH) bench/sweep.py --build $(BUILD) $(RESULTS)/sweep.csv

bench-host: all $(BUILD)/bench/overhead $(BUILD)/bench/rescue
	$(BUILD)/tcshim run -- $(BUILD)/bench/overhead
	$(BUILD)/tcshim run -- $(BUILD)/bench/rescue
