# Yields the Secret shop-app, with host, port, database, username, password and uri.
apiVersion: pgwarden.dev/v1
kind: PostgresqlBinding
metadata:
  name: shop-app
spec:
  cluster: shop-db
  user: app
  database: orders
