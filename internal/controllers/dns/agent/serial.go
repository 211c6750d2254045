package agent

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/records"
)

const (
	// serialAnnotation holds the format, and a serial that the zone has had. It outlives a loss of PowerDNS.
	serialAnnotation = "settle.dev/dns-serial"
	serialFormat     = protocol.CurrentFormat + " %d"
	// serialStep is more than the served serial is ever ahead of the recorded one.
	// Half of it is for our changes, and half for those that we have not seen.
	serialStep = 1000
	// The serial is recorded this often at most, but for a burst, unless it nears the step.
	recordEvery, recordBurst = time.Minute, 5
)

// A serialMemory keeps a zone's serial from falling when PowerDNS loses the zone or is restored.
//
// Recording every serial would cost a write for each change. So the recorded one may lag, and after
// a restart the first change takes a whole step past it. A backup from before an addition lacks
// that record, and so leads to such a change. After other changes a backup may have the very
// records that are declared, and only its serial tells. Those are recorded.
type serialMemory struct {
	// known is false for a zone that has never been served.
	known bool
	// highest is the latest serial that is known, and recorded is the one that the annotation has, or is to get.
	highest, recorded records.Serial
	// seen is set once this process has read the zone, and certain once highest can no longer be too low.
	seen, certain bool
	// due is set while a serial that should be recorded waits for the rate limit.
	due    bool
	writes *rate.Limiter
}

func recordedSerial(zone *v1alpha1.DNSZone) (serial records.Serial, ok bool) {
	_, err := fmt.Sscanf(zone.Annotations[serialAnnotation], serialFormat, &serial)
	return serial, err == nil
}

// load reads the annotation, the first time only. Two agents with a server each would otherwise keep raising it.
func (m *serialMemory) load(zone *v1alpha1.DNSZone) {
	if m.writes == nil {
		m.recorded, m.known = recordedSerial(zone)
		m.highest, m.certain, m.writes = m.recorded, !m.known, rate.NewLimiter(rate.Every(recordEvery), recordBurst)
	}
}

// store brings the annotation up to date.
func (m *serialMemory) store(zone *v1alpha1.DNSZone) {
	if stored, ok := recordedSerial(zone); m.known && (!ok || stored.Before(m.recorded)) {
		metav1.SetMetaDataAnnotation(&zone.ObjectMeta, serialAnnotation, fmt.Sprintf(serialFormat, m.recorded))
	}
}

// afterLoss returns a serial that is later than any that was lost. A change that we
// have not seen may have moved it to that day's date, as PowerDNS's default rule does.
func (m *serialMemory) afterLoss(now time.Time) records.Serial {
	year, month, day := now.UTC().Date()
	return max(m.highest, records.Serial(year*1_000_000+int(month)*10_000+day*100)) + serialStep
}

// needed returns the serial to which the served one must be raised, if it must.
func (m *serialMemory) needed(served records.Serial, changing bool, now time.Time) (records.Serial, bool) {
	switch step := m.recorded + serialStep; {
	case m.known && served.Before(m.highest):
		return m.afterLoss(now), true
	case !m.certain && changing && served.Before(step):
		return step, true
	}
	return 0, false
}

// observe takes in the serial that is served after a pass. onlyAdded says that the pass added RRsets, and no more.
func (m *serialMemory) observe(served records.Serial, onlyAdded bool, now time.Time) {
	if m.known && served.Before(m.highest) {
		return // the next pass tries again to raise it
	}
	m.certain = m.certain || !served.Before(m.recorded+serialStep)
	m.due = m.due || m.seen && served != m.highest && !onlyAdded
	if !m.known || served-m.recorded > serialStep/2 || m.due && m.writes.AllowN(now, 1) {
		m.recorded, m.due = served, false
	}
	m.known, m.seen, m.highest = true, true, served
}
