"""Who the crawler is to a site: cookies, credentials and logins."""
