#!/bin/sh
echo network
