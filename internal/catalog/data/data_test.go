package data

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func builtinType(t *testing.T, name string) InstanceType {
	t.Helper()
	types := Builtin().InstanceTypes
	i := slices.IndexFunc(types, func(it InstanceType) bool { return it.Name() == name })
	if i < 0 {
		t.Fatalf("the built-in catalog lacks %s", name)
	}
	return types[i]
}

func TestBuiltinIsComplete(t *testing.T) {
	catalog := Builtin()
	for _, zone := range catalog.Zones() {
		if catalog.ZoneIDs[zone] == "" {
			t.Errorf("zone %s has no id", zone)
		}
	}
	for _, it := range catalog.InstanceTypes {
		if it.OnDemandPrice == 0 || len(it.Zones) == 0 {
			t.Errorf("%s has price %v and zones %v", it.Name(), it.OnDemandPrice, it.Zones)
		}
	}
	if got := builtinType(t, "m6a.large"); got.OnDemandPrice != 0.0864 || *got.Info.MemoryInfo.SizeInMiB != 8192 {
		t.Errorf("m6a.large has price %v and %d MiB", got.OnDemandPrice, *got.Info.MemoryInfo.SizeInMiB)
	}
}

func TestWrittenCatalogLoadsUnchanged(t *testing.T) {
	var file bytes.Buffer
	if err := Builtin().Write(&file); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "catalog.json.gz")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(loaded, Builtin()) {
		t.Error("the catalog changed on its way through a file")
	}
}

func TestReadNamesTheFault(t *testing.T) {
	const good = `{"info": {"InstanceType": "x1.large", "VCpuInfo": {"DefaultVCpus": 2}, "MemoryInfo": {"SizeInMiB": 1},
		"ProcessorInfo": {}, "NetworkInfo": {"NetworkCards": [{}]}}`
	for content, want := range map[string]string{
		`[`:               "decoding JSON",
		`{}`:              "region is missing",
		`{"region": "r"}`: "instanceTypes is empty",
		`{"region": "r", "instanceTypes": [{"info": {"InstanceType": "x1.large"}}]}`:    "instanceTypes[0] x1.large: info.VCpuInfo",
		`{"region": "r", "instanceTypes": [` + good + `}, ` + good + `}]}`:              "x1.large is listed twice",
		`{"region": "r", "instanceTypes": [` + good + `, "onDemandPrice": -1}]}`:        "onDemandPrice is negative",
		`{"region": "r", "instanceTypes": [` + good + `, "spotPrices": {"zone": -1}}]}`: "spotPrices[zone]",
	} {
		var file bytes.Buffer
		zipped := gzip.NewWriter(&file)
		if _, err := zipped.Write([]byte(content)); err != nil {
			t.Fatal(err)
		}
		if err := zipped.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(&file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Read(%s) = %v, want an error with %q", content, err, want)
		}
	}
	if _, err := Read(strings.NewReader(`{"region": "us-east-1"}`)); err == nil || !strings.Contains(err.Error(), "gzip") {
		t.Errorf("Read of plain JSON = %v, want an error about gzip", err)
	}
}

func TestModelledSpotPricesStayInTheirBand(t *testing.T) {
	var priced, moved int
	for _, it := range Builtin().InstanceTypes {
		for _, zone := range it.Zones {
			price, ok := SpotModel(0).Price(&it, zone)
			if !ok {
				continue
			}
			priced++
			if share := price / it.OnDemandPrice; share < 0.24 || share > 0.62 {
				t.Errorf("%s in %s costs %.2f of on-demand", it.Name(), zone, share)
			}
			if other, _ := SpotModel(1).Price(&it, zone); other != price {
				moved++
			}
		}
	}
	if priced < 3000 || moved < priced*9/10 {
		t.Errorf("%d offerings are priced and another seed moves %d", priced, moved)
	}
}

func TestSpotPriceExistsOnlyWhereSpotIsSold(t *testing.T) {
	large, highMemory := builtinType(t, "m6a.large"), builtinType(t, "u-6tb1.56xlarge")
	if _, ok := SpotModel(0).Price(&large, "us-west-2a"); ok {
		t.Error("m6a.large has a price in a zone that does not offer it")
	}
	if _, ok := SpotModel(0).Price(&highMemory, highMemory.Zones[0]); ok {
		t.Error("an on-demand-only type has a spot price")
	}
	large.SpotPrices = map[string]float64{"us-east-1a": 0.05}
	if price, _ := SpotModel(0).Price(&large, "us-east-1a"); price != 0.05 {
		t.Errorf("price = %v, want the recorded 0.05", price)
	}
	if _, ok := SpotModel(0).Price(&large, "us-east-1b"); ok {
		t.Error("a type with recorded prices got a modelled one")
	}
}

func BenchmarkRead(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Read(bytes.NewReader(builtinFile)); err != nil {
			b.Fatal(err)
		}
	}
}
