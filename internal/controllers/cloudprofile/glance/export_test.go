package glance

import (
	"cmp"
	"time"
)

// SetClock replaces the clock by which tokens age.
func (c *Client) SetClock(now func() time.Time) { c.now = now }

// SetTimes shortens the limits that are not zero.
func (c *Client) SetTimes(requestTimeout, slotTimeout time.Duration) {
	c.limits.requestTimeout = cmp.Or(requestTimeout, c.limits.requestTimeout)
	c.limits.slotTimeout = cmp.Or(slotTimeout, c.limits.slotTimeout)
}

// SetSizes replaces the limits on a listing.
func (c *Client) SetSizes(images, pages int) { c.limits.images, c.limits.pages = images, pages }

// ExpireSessions does what an hour without a query does.
func (c *Client) ExpireSessions() {
	for key, l := range c.sessions {
		c.expire(key, l)
	}
}
