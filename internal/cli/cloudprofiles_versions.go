package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/spf13/cobra"

	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/term"
)

// versionTable is also the format of -o json.
type versionTable struct {
	Profile string `json:"profile"`
	// Planned says that there is no live CloudProfile, and that these are the versions of the plan.
	Planned  bool         `json:"planned"`
	Versions []versionRow `json:"versions"`
}

type versionRow struct {
	Image          string     `json:"image"`
	Version        string     `json:"version"`
	Classification string     `json:"classification"`
	ExpirationDate *time.Time `json:"expirationDate"`
	// ShootCount is nil if it is unknown.
	ShootCount *int     `json:"shootCount"`
	Shoots     []string `json:"shoots,omitzero"`
}

func (a *app) versionsCommand() *cobra.Command {
	var (
		flags      questionFlags
		output     string
		listShoots bool
		within     periodFlag
	)
	cmd := &cobra.Command{
		Use:   "versions PROFILE",
		Short: "List a CloudProfile's versions, with their classification, date and Shoots",
		Long: `List the versions of a CloudProfile, with their classification, expiration date and number of Shoots.
The CloudProfile need not be managed by Settle, and no source is asked.

Without -f it reads the cluster. With -f it reads CloudProfiles, Shoots and NamespacedCloudProfiles
from files, unless --kubeconfig or --kubecontext names a cluster. If there is no CloudProfile, but
a ManagedCloudProfile in the files, it lists the versions of settle plan, for which it asks the sources.

A version that is in use, and that the CloudProfile lacks, is "unlisted".`,
		Example: `  settle cloud-profiles versions metal
  settle cloud-profiles versions metal --expires-within 30d --shoots
  settle cloud-profiles versions metal -f cloudprofile.yaml -f shoots.yaml -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return errors.New("name a profile, as in: settle cloud-profiles versions metal")
			}
			q, err := a.readQuestion(cmd, &flags, args[0], args[1:])
			if err != nil {
				return err
			}
			table, err := q.versions(cmd.Context(), within.period, listShoots)
			q.progress.Done()
			switch {
			case err != nil:
				return err
			case output == "json":
				encoder := json.NewEncoder(a.stdout)
				encoder.SetIndent("", "  ")
				return encoder.Encode(table)
			default:
				return table.write(a.stdout, listShoots)
			}
		},
	}
	cmd.Flags().BoolVar(&listShoots, "shoots", false, "name the Shoots that run each version")
	cmd.Flags().Var(&within, "expires-within",
		"only versions that have expired, or do within this time, such as 720h or 30d")
	addOutputFlag(cmd, &output, []string{"table", "json"})
	flags.bind(cmd)
	return cmd
}

// versions keeps to what expires within a period, unless that is nil.
func (q *question) versions(ctx context.Context, within *time.Duration, listShoots bool) (*versionTable, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	planner := q.cloudProfilePlanner(q.flags.options)
	spec, planned, err := q.specToList(ctx, planner)
	if err != nil {
		return nil, err
	}
	usage, err := q.knownUsage(ctx, planner)
	if err != nil {
		return nil, err
	}
	now, table := time.Now(), &versionTable{Profile: term.Safe(q.name), Planned: planned, Versions: []versionRow{}}
	for _, v := range render.Versions(spec, usage, now) {
		isDue := within == nil || v.Expiry != nil && !v.Expiry.After(now.Add(*within)) ||
			v.Classification == string(gardenv1beta1.ClassificationExpired) // a lifecycle may say so without a date
		switch {
		case isDue:
			table.Versions = append(table.Versions, newVersionRow(v, listShoots))
		case v.Classification == render.Unlisted && len(v.Shoots) > 0 && !usage.Custom[v.VersionReference]:
			q.warn(render.Change{VersionReference: v.VersionReference}.Subject() +
				" has Shoots, but is not listed, and so has no date")
		}
	}
	return table, nil
}

func (q *question) specToList(ctx context.Context, planner *cloudprofile.Planner) (
	spec *gardenv1beta1.CloudProfileSpec, planned bool, err error,
) {
	spec, err = planner.Live(ctx, q.name)
	switch {
	case err != nil || spec != nil:
		return spec, false, err
	case q.managed == nil && q.cluster == nil && len(q.byKind[cloudProfileKind]) == 0 &&
		len(q.byKind[managedProfileKind]) > 0:
		return nil, false, q.notFound(ctx, managedProfileKind, nil)
	case q.managed == nil:
		return nil, false, q.notFound(ctx, cloudProfileKind, q.cluster)
	}
	q.warn("there is no live CloudProfile, so these are the versions that settle plan would write")
	plan, err := planner.Plan(ctx, q.managed)
	if err != nil {
		return nil, false, err
	}
	return &plan.Report().Planned.Spec, true, nil
}

// knownUsage returns nil, and says why, if the Shoots are unknown.
func (q *question) knownUsage(ctx context.Context, planner *cloudprofile.Planner) (*render.Usage, error) {
	usage, err := planner.Usage(ctx, q.name)
	switch {
	case err != nil && (q.cluster == nil || ctx.Err() != nil):
		return nil, err
	case err != nil:
		q.warn("the number of Shoots is unknown: " + err.Error())
	case q.cluster == nil && len(q.byKind[shootKind]) == 0:
		q.warn("the number of Shoots is unknown, since the files hold none")
	default:
		if err := planner.CheckChildren(); err != nil {
			q.warn(err.Error())
		}
		return usage, nil
	}
	return nil, nil
}

// newVersionRow escapes what could control a terminal, some of which JSON would let through.
func newVersionRow(v render.VersionUse, listShoots bool) versionRow {
	row := versionRow{
		Image: term.Safe(cmp.Or(v.ImageName, "kubernetes")), Version: term.Safe(v.Version),
		Classification: term.Safe(v.Classification), ExpirationDate: v.Expiry,
	}
	if v.Shoots != nil {
		row.ShootCount = new(len(v.Shoots))
	}
	if listShoots {
		row.Shoots = slices.Clone(v.Shoots)
	}
	for i, name := range row.Shoots {
		row.Shoots[i] = term.Safe(name)
	}
	return row
}

func (t *versionTable) write(w io.Writer, listShoots bool) error {
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	header := "IMAGE\tVERSION\tCLASSIFICATION\tEXPIRES\tSHOOTS"
	if listShoots {
		header += "\tNAMES"
	}
	fmt.Fprintln(columns, header)
	for _, row := range t.Versions {
		expires, shoots := "-", "unknown"
		if row.ExpirationDate != nil {
			expires = row.ExpirationDate.Format(time.RFC3339)
		}
		if row.ShootCount != nil {
			shoots = strconv.Itoa(*row.ShootCount)
		}
		cells := []string{row.Image, row.Version, row.Classification, expires, shoots}
		if listShoots {
			cells = append(cells, cmp.Or(strings.Join(row.Shoots, ","), "-"))
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	return columns.Flush()
}

// periodFlag is a duration that may also be given in days. period is nil if the flag was not given.
type periodFlag struct{ period *time.Duration }

func (f *periodFlag) Type() string { return "duration" }

func (f *periodFlag) String() string {
	if f.period == nil {
		return ""
	}
	return f.period.String()
}

func (f *periodFlag) Set(text string) error {
	const day = 24 * time.Hour
	period, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16) // which a duration can hold
		period = time.Duration(days) * day
	}
	if err != nil || period < 0 {
		return errors.New("it must be a time that is not negative, such as 720h or 30d")
	}
	f.period = &period
	return nil
}
