package oci_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/settle/settle/internal/remote/oci/ocitest"
)

func TestTagsPaging(t *testing.T) {
	all := make([]string, 2500)
	for i := range all {
		all[i] = fmt.Sprintf("%04d", i)
	}
	for _, c := range []struct {
		name     string
		want     []string
		requests int
		page     func(w http.ResponseWriter, last string) []string
	}{
		{"full pages without links", all, 3, func(_ http.ResponseWriter, last string) []string {
			rest := all[slices.Index(all, last)+1:]
			return rest[:min(len(rest), 1000)]
		}},
		{"paging ignored", all, 1, func(http.ResponseWriter, string) []string { return all }},
		{"paging ignored, with exactly one page", all[:1000], 2, func(http.ResponseWriter, string) []string {
			return all[:1000]
		}},
		{"null", nil, 1, func(http.ResponseWriter, string) []string { return nil }},
		{"unsorted, overlapping and empty pages, with several links", []string{"a", "b", "c"}, 3,
			func(w http.ResponseWriter, last string) []string {
				w.Header().Add("Link", `<?last=>; rel="prev"`)
				if len(last) < 2 {
					w.Header().Add("Link", `<?last=x`+last+`>; rel=next`)
				}
				return [][]string{{"c", "b"}, {}, {"b", "a"}}[len(last)]
			}},
	} {
		r, client := start(t, ocitest.Options{})
		r.Fail(ocitest.Fault{Handler: func(w http.ResponseWriter, req *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string][]string{"tags": c.page(w, req.URL.Query().Get("last"))})
		}})
		got, err := client.Tags(t.Context())
		if err != nil || !slices.Equal(got, c.want) || r.Counts().Total != c.requests {
			t.Errorf("%s: got %d tags in %d requests, and error %v", c.name, len(got), r.Counts().Total, err)
		}
	}
}

func TestABadSecondPageFailsTheListing(t *testing.T) {
	const incomplete, circle = "the answer is not a complete list of tags", "the pages lead in a circle"
	endless := func(tagsPerPage, padding int) ocitest.Fault {
		return ocitest.Fault{Handler: func(w http.ResponseWriter, req *http.Request) {
			page, tags := 0, make([]string, tagsPerPage)
			_, _ = fmt.Sscan(req.URL.Query().Get("page"), &page)
			for i := range tags {
				tags[i] = fmt.Sprint(page, "-", i)
			}
			w.Header().Set("Link", fmt.Sprintf("<?last=x&page=%d>", page+1))
			_ = json.NewEncoder(w).Encode(map[string][]string{"tags": tags})
			_, _ = w.Write(bytes.Repeat([]byte(" "), padding))
		}}
	}
	for _, c := range []struct {
		fault ocitest.Fault
		cause string
	}{
		{ocitest.Fault{Status: 404}, "the registry answered 404 Not Found"},
		{answer(200, `{"tags":["a",`), incomplete},
		{answer(200, `{"errors":[]}`), incomplete},
		{answer(200, ``), incomplete},
		{answer(200, `{"tags":[]}`, "Link", `<?last=again>; rel="next"`), circle},
		{answer(200, `{"tags":["1000.0.0"]}`, "Link", `<?last=on>; rel="next"`), circle},
		{answer(200, `{"tags":["a"]}`, "Link", `<?last=a`), "the link to the next page is malformed"},
		{answer(200, "", "Content-Length", "99999999"), "the answer is larger than 16 MiB"},
		{endless(0, 0), "there are more than 2000 pages"},
		{endless(1, 1<<20), "the pages add up to more than 32 MiB"},
		{endless(60_000, 0), "there are more than 100000 tags"},
	} {
		r, client := start(t, ocitest.Options{PageSize: 1})
		must(t, r.PushImage(name, "second", ocitest.Image{}))
		r.SetFaults(func(req ocitest.Request) ocitest.Fault {
			if req.HTTP.URL.Query().Has("last") {
				return c.fault
			}
			return ocitest.Fault{}
		})
		wantListError(t, client, c.cause)
	}
}

func TestOnlyTheQueryOfALinkIsUsed(t *testing.T) {
	t.Parallel()
	opts := bearer
	opts.Nexus, opts.TLS, opts.PageSize = true, true, 2
	r, client := start(t, opts)
	want, err := r.PushImages(name, 5)
	must(t, err)
	got, err := client.Tags(t.Context())
	if err != nil || !slices.Equal(got, want) || r.Counts().Lists != 3 {
		t.Errorf("got %v in %d pages, and error %v", got, r.Counts().Lists, err)
	}
}
