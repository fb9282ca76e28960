package simulator

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// Traffic is a real service's requests in each interval of a recording.
type Traffic struct {
	Name     string
	Interval int
	Requests []float64
}

// ReadTraffic reads each .csv file of a directory. After a header, a row has the second at which an interval begins, and its requests.
func ReadTraffic(dir string) ([]Traffic, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.csv"))
	if err != nil {
		return nil, err
	}
	all := make([]Traffic, len(files))
	for i, file := range files {
		if all[i], err = readTraffic(file); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return all, nil
}

func readTraffic(path string) (Traffic, error) {
	file, err := os.Open(path)
	if err != nil {
		return Traffic{}, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return Traffic{}, err
	}
	if len(rows) < 3 || len(rows[0]) < 2 {
		return Traffic{}, fmt.Errorf("it has %d rows; give a header, and at least two rows of second,requests", len(rows))
	}
	t := Traffic{Name: filepath.Base(path)}
	var total float64
	for _, row := range rows[1:] {
		requests, err := strconv.ParseFloat(row[1], 64)
		if err != nil {
			return Traffic{}, err
		}
		t.Requests, total = append(t.Requests, requests), total+requests
	}
	if t.Interval, err = strconv.Atoi(rows[2][0]); err != nil || t.Interval*len(t.Requests) < 2*scenarioLength || total <= 0 {
		return Traffic{}, fmt.Errorf("it must begin at second 0, cover at least %d seconds, and have requests", 2*scenarioLength)
	}
	return t, nil
}

// mean returns the requests of an interval, in the mean over some seconds.
func (t Traffic) mean(from, seconds int) (mean float64) {
	for second := from; second < from+seconds; second++ {
		mean += t.Requests[second/t.Interval%len(t.Requests)] / float64(seconds)
	}
	return mean
}

// DrawTraffic is Draw under a stretch of real traffic, with only the metrics that follow the load.
func DrawTraffic(seed uint64, recordings []Traffic) Scenario {
	// The recordings have a few requests a second. Unsmoothed, their noise would stand for that of a far larger service.
	const smoothing = 60
	s, d := draw(seed, func(m Metric) bool { return m.Total > 0 }), dice{rand.New(rand.NewPCG(seed, 1))}
	t := pick(d, recordings...)
	var start int
	var usual float64
	for usual == 0 {
		start = d.IntN(t.Interval*len(t.Requests) - s.End)
		usual = t.mean(start, s.End)
	}
	loads := make([]float64, s.End/s.Step)
	for i := range loads {
		loads[i] = t.mean(start+i*s.Step, smoothing) / usual
	}
	s.LoadName, s.Load = t.Name, func(now int) float64 { return loads[max(now, 0)/s.Step] }
	s.HPA.Min = 2
	s.Replicas = s.needed(0)
	return s
}
