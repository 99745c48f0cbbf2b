"""What is wrong with a site, and on which page? `check`, `export broken`, the report and the dashboard all ask here."""
