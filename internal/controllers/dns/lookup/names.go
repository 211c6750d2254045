package lookup

const acmeChallenge = "_acme-challenge"

// commonNames are the names below the apex that a standard or a mail provider tells a domain to have.
var commonNames = []string{
	// RFC 2219, the aliases of services that are still in use.
	"ftp", "ldap", "mail", "news", "ntp", "pop", "whois", "www",
	// RFC 6186, 8314 and 8620: where mail clients connect, and the hosts of RFC 6186's examples.
	"_imap._tcp", "_imaps._tcp", "_jmap._tcp", "_pop3._tcp", "_pop3s._tcp", "_submission._tcp", "_submissions._tcp",
	"imap", "pop3",
	// RFC 7489, 8460 and 8461: DMARC, TLS reports and MTA-STS.
	"_dmarc", "_smtp._tls", "_mta-sts", "mta-sts",
	// RFC 6698: DANE for the web and for mail.
	"_443._tcp", "_443._tcp.www", "_25._tcp.mail",
	// RFC 6764: calendars and contacts.
	"_caldav._tcp", "_caldavs._tcp", "_carddav._tcp", "_carddavs._tcp",
	// RFC 3263 and 6120: SIP and XMPP.
	"_sip._tcp", "_sip._udp", "_sips._tcp", "_xmpp-client._tcp", "_xmpp-server._tcp",
	// RFC 2782 and 4120: LDAP and Kerberos.
	"_ldap._tcp", "_kerberos._tcp", "_kerberos._udp",
	// RFC 8555. It is often a lasting CNAME.
	acmeChallenge,
	// Microsoft 365.
	"autodiscover", "enterpriseenrollment", "enterpriseregistration", "lyncdiscover", "msoid", "sip",
	"_sip._tls", "_sipfederationtls._tcp", "selector1._domainkey", "selector2._domainkey",
	// Google Workspace.
	"google._domainkey",
	// Fastmail.
	"fm1._domainkey", "fm2._domainkey", "fm3._domainkey",
	// Proton Mail.
	"protonmail._domainkey", "protonmail2._domainkey", "protonmail3._domainkey",
	// iCloud Mail.
	"sig1._domainkey",
	// mailbox.org.
	"autoconfig", "_autodiscover._tcp",
	"mbo0001._domainkey", "mbo0002._domainkey", "mbo0003._domainkey", "mbo0004._domainkey",
}
