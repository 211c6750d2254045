package diagnose

import (
	"strings"
	"testing"
)

func TestAValueThatOutgrowsTheLimitAtTheStart(t *testing.T) {
	for name, tc := range map[string]struct {
		kilobytes []int
		refusal   string
		want      []string
	}{
		"it holds copies of itself": {[]int{1, 3, 9, 27, 81}, "Too long", []string{"error growth [.data.x] [op]"}},
		"it levels off":             {[]int{1, 3, 9, 27, 81}, "", nil},
		"it is simply too large":    {[]int{1, 81}, "Too long", nil},
		"something else is invalid": {[]int{1, 3, 9, 27, 81}, "Required value", nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t)
			f.begin(Input)
			for _, n := range tc.kilobytes {
				f.set("op", "a", quick, strings.Repeat("x", n<<10))
			}
			if tc.refusal != "" {
				x := f.exchange("op", Patch, "a", quick)
				x.Code, x.Message, x.Body = 422, tc.refusal, parse(t, `{"data":{"x":%q}}`, strings.Repeat("x", 180<<10))
				f.Observe(x)
			}
			f.expect(tc.want...)
		})
	}
}
