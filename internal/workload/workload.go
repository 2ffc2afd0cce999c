// Package workload makes up applications for benchmarks. It only describes
// them, so that the engine's benchmarks and the sandbox's draw the same ones.
package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
)

// Family is a kind of workload.
type Family string

// The families.
const (
	// Services is many applications of uneven size, some spread over zones or hosts.
	Services Family = "services"
	// Batch is fewer, larger shapes, CPU-heavy and memory-heavy, with no topology.
	Batch Family = "batch"
	// Diverse is equal parts of every Rule.
	Diverse Family = "diverse"
	// Trace is a few virtual-machine sizes, some far more common than others.
	Trace Family = "trace"
)

// Families lists every family.
func Families() []Family { return []Family{Services, Batch, Diverse, Trace} }

// Rule is the required topology of an application's replicas towards each other.
type Rule uint8

// The rules. Spreads allow a skew of 1.
const (
	Plain Rule = iota
	ZoneSpread
	HostSpread
	ZoneAffinity
	HostAntiAffinity
)

// App is a set of identical pods.
type App struct {
	Name                string
	Replicas            int
	MilliCPU, MemoryMiB int64
	Rule                Rule
}

// Daemons are the DaemonSets that run beside every workload.
func Daemons() []App {
	return []App{
		{Name: "cni", MilliCPU: 50, MemoryMiB: 64},
		{Name: "proxy", MilliCPU: 100, MemoryMiB: 128},
		{Name: "telemetry", MilliCPU: 200, MemoryMiB: 256},
	}
}

// Generate returns applications with pods replicas in all. One seed always gives the same ones.
func Generate(family Family, pods int, seed uint64) ([]App, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	var next func(index int) App
	switch family {
	case Services:
		next = func(int) App { return service(random) }
	case Batch:
		next = func(int) App { return job(random) }
	case Diverse:
		next = func(index int) App { return mixed(random, index) }
	case Trace:
		sample := machineSizes(random, pods)
		next = func(index int) App { return sample[index] }
	default:
		return nil, fmt.Errorf("unknown workload family %q: use one of %v", family, Families())
	}
	var apps []App
	for pods > 0 {
		app := next(len(apps))
		app.Name, app.Replicas = "app-"+strconv.Itoa(len(apps)), min(app.Replicas, pods)
		apps = append(apps, app)
		pods -= app.Replicas
	}
	return apps, nil
}

func service(random *rand.Rand) App {
	milli := []int64{50, 100, 250, 500, 1000, 2000, 4000}[weighted(random, 2, 5, 6, 6, 4, 2, 1)]
	gibPerCore := []int64{1, 2, 4, 8, 16}[weighted(random, 3, 5, 4, 2, 1)]
	pareto := math.Pow(1-random.Float64(), -1/0.9)
	app := App{
		Replicas:  int(min(300, 2*pareto)),
		MilliCPU:  milli,
		MemoryMiB: max(64, milli*gibPerCore*1024/1000),
		Rule:      []Rule{Plain, ZoneSpread, HostAntiAffinity}[weighted(random, 11, 7, 2)],
	}
	if app.Rule == HostAntiAffinity {
		app.Replicas = min(app.Replicas, 12)
	}
	return app
}

func job(random *rand.Rand) App {
	cores := pick(random, 1, 2, 3, 4, 6, 7, 8, 14, 15, 16, 30)
	return App{
		Replicas:  5 + random.IntN(116),
		MilliCPU:  cores * 1000,
		MemoryMiB: cores * pick(random, 1024, 1536, 2048, 3584, 6144, 7168),
	}
}

func mixed(random *rand.Rand, index int) App {
	rules := []Rule{Plain, ZoneSpread, HostSpread, ZoneAffinity, HostAntiAffinity}
	return App{
		Replicas:  20,
		MilliCPU:  pick(random, 100, 250, 500, 1000, 1500),
		MemoryMiB: pick(random, 100, 256, 512, 1024, 2048, 4096),
		Rule:      rules[index%len(rules)],
	}
}

// machineSizes draws each pod's size from a made-up menu, as a cloud's customers pick virtual machines.
func machineSizes(random *rand.Rand, pods int) []App {
	menu := []struct {
		cores, mib int64
		popularity int
	}{
		{1, 512, 150}, {1, 1024, 120}, {1, 2048, 300}, {2, 4096, 180}, {2, 8192, 50}, {2, 16384, 20},
		{4, 8192, 80}, {4, 16384, 30}, {4, 32768, 20}, {8, 16384, 20}, {8, 32768, 12}, {8, 65536, 12},
		{16, 65536, 4}, {16, 131072, 2},
	}
	apps, weights := make([]App, len(menu)), make([]int, len(menu))
	for i, size := range menu {
		apps[i], weights[i] = App{MilliCPU: size.cores * 1000, MemoryMiB: size.mib}, size.popularity
	}
	for range pods {
		apps[weighted(random, weights...)].Replicas++
	}
	return slices.DeleteFunc(apps, func(app App) bool { return app.Replicas == 0 })
}

func pick(random *rand.Rand, values ...int64) int64 { return values[random.IntN(len(values))] }

// weighted draws an index in proportion to its weight.
func weighted(random *rand.Rand, weights ...int) int {
	total := 0
	for _, weight := range weights {
		total += weight
	}
	index := 0
	for left := random.IntN(total); left >= weights[index]; index++ {
		left -= weights[index]
	}
	return index
}
