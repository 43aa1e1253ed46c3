package fleet

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
)

// Approve reads what earlier processes of the run have leased, and has the user confirm what may be spent.
// The run's folder must be ours by now. Its errors are bad input.
func (f *Fleet) Approve(run string, maxUSD float64, confirm func(offer string) error) error {
	f.run = run
	var q quote
	for _, t := range f.tasks {
		ledger, err := readLedger(t.Dir)
		if err != nil {
			return err
		}
		t.ledger = ledger
		if t.offer.Launches != "" {
			q.add(t)
		}
	}
	f.mostUSD = q.mostUSD
	if q.machines == nil {
		return nil
	}
	if err := q.check(maxUSD); err != nil {
		return err
	}
	f.spareUSD = math.Inf(1)
	if maxUSD > 0 {
		f.spareUSD = maxUSD - q.mostUSD
	}
	return confirm(fmt.Sprintf("Run %s launches:\n%s\n%s", run, q.items(), q.total()))
}

// FixCost gives up the money that could replace a lost machine, so that something else may have the rest of the limit.
// It returns the most that the machines can then cost.
func (f *Fleet) FixCost() float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.spareUSD = 0
	return f.mostUSD
}

// A quote is what a run's machines can cost.
type quote struct {
	machines  []string // a line for each machine that still has work to do
	unbounded []string // the reasons why the cost has no known bound
	spentUSD  float64  // by earlier tries
	mostUSD   float64  // including spentUSD
}

func (q *quote) add(t *Task) {
	life := t.Plan.Deadline
	if t.ledger.Lease != nil {
		life = t.ledger.Lease.Deadline.Sub(t.ledger.Began)
	} else if t.Done {
		life = 0
	}
	if life > 0 {
		life += t.Plan.EC2.KeepFor
	}
	q.spentUSD += t.PerHour * t.ledger.Spent.Hours()
	q.mostUSD += t.PerHour * (t.ledger.Spent + life).Hours()
	if t.Done {
		return
	}
	var price string
	switch {
	case t.Plan.EC2.KeptForEver():
		price = "it is kept, and so costs money until it is ended (ec2.keep_for sets a limit)"
		q.unbounded = append(q.unbounded, t.Plan.Name+" is kept")
	case t.PerHour == 0:
		price = "price unknown, for " + plan.ShortDuration(life) + " at most"
		q.unbounded = append(q.unbounded, t.Plan.Name+" has no price"+t.priceNote())
	default:
		price = fmt.Sprintf("$%.2f an hour, for %s at most", t.PerHour, plan.ShortDuration(life))
	}
	q.machines = append(q.machines, fmt.Sprintf("  %s: %s; %s", t.Plan.Name, t.offer.Launches, price+t.priceNote()))
}

// check refuses a cost that may be over the limit. A limit of 0 is none.
func (q *quote) check(maxUSD float64) error {
	switch {
	case maxUSD > 0 && q.unbounded != nil:
		return fmt.Errorf("--max-usd cannot be held: %s\nGive prices with usd_per_hour or a pricing file",
			strings.Join(q.unbounded, ", "))
	case maxUSD > 0 && q.mostUSD > maxUSD:
		return fmt.Errorf("these machines could cost $%.2f, which is over --max-usd %g:\n%s\n"+
			"Shorten their deadline, or raise the limit", q.mostUSD, maxUSD, q.items())
	}
	return nil
}

func (q *quote) items() string {
	text := strings.Join(q.machines, "\n")
	if q.spentUSD > 0 {
		text += fmt.Sprintf("\n  and earlier tries have spent $%.2f", q.spentUSD)
	}
	return text
}

func (q *quote) total() string {
	if q.unbounded != nil {
		return "The most that they can cost is unknown."
	}
	return fmt.Sprintf("The most that they can cost is $%.2f, without storage and traffic.", q.mostUSD)
}

// budgetReplacement pays for a task's new machine out of the spare money,
// as far as that machine may take the task beyond the time that was approved.
func (f *Fleet) budgetReplacement(t *Task, approved time.Duration) error {
	if t.offer.Launches == "" {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	extraUSD := t.PerHour * (t.ledger.Spent + t.Plan.Deadline + t.Plan.EC2.KeepFor - approved).Hours()
	if extraUSD > f.spareUSD {
		return fmt.Errorf("its machine has gone, and another could cost $%.2f more than --max-usd leaves",
			extraUSD-f.spareUSD)
	}
	f.spareUSD -= extraUSD
	return nil
}
